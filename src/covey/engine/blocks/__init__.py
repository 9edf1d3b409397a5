"""Rows as the algorithms see them, and the back ends that map over them."""
