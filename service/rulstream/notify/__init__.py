"""Tells people what needs them. It knows the service only through its HTTP API.

Each round, `looking` lists the `concerns`, each destination's `ledger` picks those that are news,
and they go out as one `digest`.
"""
