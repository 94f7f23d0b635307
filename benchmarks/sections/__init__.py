"""Each section takes the rig, starts what it needs, and puts its figures into `rig.figures`."""
