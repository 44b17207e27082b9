"""The wire's shapes.

`shapes` checks the few fields that a verdict rests on, for every event. `catalogue` and `objects`
hold the full pydantic models, which cost too much to build on every start and load on first use.
"""
