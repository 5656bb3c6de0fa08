"""What a change means, and what to do about it. Pure: values in, values out."""
