from tests.faults.conftest import rig, shared_rig

__all__ = ["rig", "shared_rig"]
