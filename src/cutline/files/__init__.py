"""Tables in and out: the one reader and the one writer that every command uses."""

from cutline.files.columns import Columns
from cutline.files.items import ItemsFile, read_items
from cutline.files.log import Log, read_log
from cutline.files.measurements import Answers, stream_answers
from cutline.files.reading import read_table
from cutline.files.writing import check_writable, print_columns, write_columns, write_table

__all__ = [
    "Answers",
    "Columns",
    "ItemsFile",
    "Log",
    "check_writable",
    "print_columns",
    "read_items",
    "read_log",
    "read_table",
    "stream_answers",
    "write_columns",
    "write_table",
]
