"""The provider, under real OpenTofu and Terraform."""
