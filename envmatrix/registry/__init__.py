"""The lab's registry: its rules, a shared folder that keeps to them, and a server's client."""
