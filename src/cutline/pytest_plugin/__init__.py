"""The machinery of the pytest plugin, which is imported only when its options are given.

A hunt is a session that repeats tests. `hunt` leads it, driven by `loop` in one process or by `controller`
and `worker` under pytest-xdist:

- `rounds` chooses the runs, and `runs` makes them.
- `store` keeps the study, apart from the tests.
- `nights`, `watching` and `checks` notice when a test's past no longer holds.
- `suspects` confirms why a test fails, by `trials` in fresh processes, and `search` names the culprit.
- `findings` gives the verdicts, which `reports` and `summary` show and `upkeep` puts in the quarantine list.

An ordinary run loads only `quarantine`, `fixtures`, `failures` and `names`, which need no NumPy.
"""
