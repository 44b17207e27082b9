"""What is known of one session, and the verdict on it. There is no I/O here, and no clock.

history   counts each event once and puts it in its place
intake    takes the facts out of an event, and leaves its payload behind
ledger    the facts, added up: statuses, threads, runs, the outcome, the current task
calls     the calls that may wait on a client
rules     the verdict, as one table
session   all of the above behind `apply(records)` and `verdict(now)`
"""
