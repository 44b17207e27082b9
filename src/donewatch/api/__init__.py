"""Talking to the service: requests, retries, the read budget and the lossless feed."""
