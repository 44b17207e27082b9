"""A stand-in for the service: `story` writes what a session does, and `service` plays it over HTTP.

It shares no code with the detector, so that it can catch that code out. Users import `donewatch.testing`.
"""
