"""The probe for TensorFlow and Keras. Only `adapter` and `script` are imported from outside."""
