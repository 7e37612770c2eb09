"""Running a user's function on nodes, and learning whether that run can stand for others.

`context` and `proxies` make nodes act as the plain numbers would. `observer` watches a run, and
`guards` holds all that it could have read. `trace` then records the function on a `tape`.
"""
