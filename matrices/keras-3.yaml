# Every release with Keras 3, and the last one without it.
name: keras-3
axes:
  tensorflow: ">=2.15"
