"""Running a user's function on nodes, and finding out whether that run is valid for later calls.

`context` and `proxies` make nodes act as the plain numbers would. `observer` watches a run for side
effects, and `snapshot` makes `guards` for all that it could have read. `trace` then records the
function on a `tape`.
"""
