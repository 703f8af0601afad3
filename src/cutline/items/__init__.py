"""The items of a study, and what is known about them before any is measured: ids, features and costs."""

from cutline.items.table import MOST_ITEMS, Column, ItemId, Items, checked_ids

__all__ = ["MOST_ITEMS", "Column", "ItemId", "Items", "checked_ids"]
