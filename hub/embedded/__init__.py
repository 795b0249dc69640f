"""A hub inside another program. `threadpost.hub` exports what its users need."""
