"""Training samples made from clear photos: scenes, kinds of haze, a camera and overlays."""
