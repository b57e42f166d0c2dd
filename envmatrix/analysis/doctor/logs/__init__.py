"""What a training log shows. It is read block by block, in constant memory and linear time."""
