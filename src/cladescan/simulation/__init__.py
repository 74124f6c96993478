"""Case-control studies made of mosaics of a panel."""
