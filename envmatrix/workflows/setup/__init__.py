"""What the workflows share: from a command's options to its stacks, toolchain and testbed."""
