"""What runs in a child process of `tilebook bench vllm`."""
