"""From a panel to ranked local trees, and those trees to and from tskit."""
