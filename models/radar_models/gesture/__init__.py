"""The U-Net that denoises range-Doppler maps, and the EfficientNet-B0 that names gestures."""
