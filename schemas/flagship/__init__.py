"""Declares the streams of the Flagship edition (旗舰版). Each module declares the stream that it is named after."""
