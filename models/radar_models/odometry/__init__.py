"""mm-SNN, the spiking network for odometry: its parts, its data, its training and its export."""
