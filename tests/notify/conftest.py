import warnings

# Apprise's mail plugin imports a module that Python 3.11 warns of, and later versions do without.
with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
    import apprise.utils.pgp  # noqa: F401
