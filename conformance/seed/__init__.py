"""The seed images that drover uploads, as outside readers see them."""
