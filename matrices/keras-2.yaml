# The last releases with Keras 2, each with the CUDA and cuDNN that it was built against.
name: keras-2
axes:
  tensorflow: ">=2.9,<=2.15"
