"""The frozen VGG16: its weights and layers, and what it runs on."""
