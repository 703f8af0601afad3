"""The machinery of the pytest plugin, which is imported only when its options are given.

A hunt is a session that repeats tests. `rounds` chooses the runs and `runs` makes them, driven by `loop` in
one process or by `controller` and `worker` under pytest-xdist. `store` keeps the study, `nights` and
`watching` notice when a test's past no longer holds, and `findings` gives the verdicts that `reports` and
`summary` show.

An ordinary run loads only `quarantine`, `fixtures`, `failures` and `names`, which need no NumPy.
"""
