"""Salt's loader finds the external pillar in this package's `pillar` folder."""
