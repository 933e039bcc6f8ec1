"""What any part may need from the machine: kernels, threads, time, files and checks."""
