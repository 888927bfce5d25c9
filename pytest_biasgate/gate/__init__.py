"""The one way in: runs `reading` and `judging` with the cache, and applies the baseline. Knows no pytest."""
