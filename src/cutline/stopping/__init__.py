"""The optimal stopping problem behind `auto`: for how long is an item worth measuring?

`lattice` has the states that an item can be in, `prices` works out what a measurement is worth in each by
backward induction, and `table` looks that up for an item.
"""
