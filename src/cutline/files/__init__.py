"""Tables in and out: the one reader and the one writer that every command uses."""

from cutline.files.columns import Columns
from cutline.files.items import ItemsFile, read_items
from cutline.files.log import Log, read_log
from cutline.files.reading import read_table
from cutline.files.writing import check_writable, write_table

__all__ = (
    "Columns",
    "ItemsFile",
    "Log",
    "check_writable",
    "read_items",
    "read_log",
    "read_table",
    "write_table",
)
