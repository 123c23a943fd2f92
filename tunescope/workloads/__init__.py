"""A program's own calls: recording and explaining them, tuning for them, applying the winners, proving the gain."""
