"""The probe for TensorFlow and Keras. Only `adapter` and `watcher` are imported from outside."""
