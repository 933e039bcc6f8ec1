"""The parts of `fastmegp campaign`: what is typed, what is printed, and the sheets that go out and come back."""
