"""The supervisor's rules: who may reach whom, the caps, the agents' slots, and the grants."""
