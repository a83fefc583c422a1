"""Who is linked to whom: generating, reading and clustering networks, and summing over links."""
