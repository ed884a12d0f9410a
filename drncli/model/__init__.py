"""The networks and the dark channel prior, behind one interface: `base.Model`."""
