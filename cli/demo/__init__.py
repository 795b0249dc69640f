"""`threadpost demo`: a scripted team on a throwaway hub."""
