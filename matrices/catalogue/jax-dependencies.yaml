# The newest version of each dependency 14 days after each release, over its oldest and newest
# Python. Written by scripts/record_dependencies.py.
format: 1
releases:
  0.4.23: importlib-metadata=7.0.1 jaxlib=0.4.23 ml-dtypes=0.3.1 numpy=1.26.2 opt-einsum=3.3.0
    scipy=1.11.4 zipp=3.17.0
  0.4.24: importlib-metadata=7.0.1 jaxlib=0.4.24 ml-dtypes=0.3.2 numpy=1.26.4 opt-einsum=3.3.0
    scipy=1.12.0 zipp=3.17.0
  0.4.25: importlib-metadata=7.0.2 jaxlib=0.4.25 ml-dtypes=0.3.2 numpy=1.26.4 opt-einsum=3.3.0
    scipy=1.12.0 zipp=3.17.0
  0.4.26: importlib-metadata=7.1.0 jaxlib=0.4.26 ml-dtypes=0.4.0 numpy=1.26.4 opt-einsum=3.3.0
    scipy=1.13.0 zipp=3.18.1
  0.4.27: importlib-metadata=7.1.0 jaxlib=0.4.27 ml-dtypes=0.4.0 numpy=1.26.4 opt-einsum=3.3.0
    scipy=1.13.0 zipp=3.18.2
  0.4.28: importlib-metadata=7.1.0 jaxlib=0.4.28 ml-dtypes=0.4.0 numpy=1.26.4 opt-einsum=3.3.0
    scipy=1.13.1 zipp=3.18.2
  0.4.29: importlib-metadata=7.2.1 jaxlib=0.4.29 ml-dtypes=0.4.0 numpy=2.0.0 opt-einsum=3.3.0
    scipy=1.14.0 zipp=3.19.2
  0.4.30: importlib-metadata=8.0.0 jaxlib=0.4.30 ml-dtypes=0.4.0 numpy=2.0.0 opt-einsum=3.3.0
    scipy=1.14.0 zipp=3.19.2
  0.4.31: jaxlib=0.4.31 ml-dtypes=0.4.0 numpy=2.0.1 opt-einsum=3.3.0 scipy=1.14.0
  0.4.33: jaxlib=0.4.33 ml-dtypes=0.5.0 numpy=2.1.1 opt-einsum=3.4.0 scipy=1.14.1
  0.4.34: jaxlib=0.4.34 ml-dtypes=0.5.0 numpy=2.1.2 opt-einsum=3.4.0 scipy=1.14.1
  0.4.35: jaxlib=0.4.35 ml-dtypes=0.5.0 numpy=2.1.3 opt-einsum=3.4.0 scipy=1.14.1
  0.4.36: jaxlib=0.4.36 ml-dtypes=0.5.0 numpy=2.2.0 opt-einsum=3.4.0 scipy=1.14.1
  0.4.37: jaxlib=0.4.36 ml-dtypes=0.5.0 numpy=2.2.1 opt-einsum=3.4.0 scipy=1.14.1
  0.4.38: jaxlib=0.4.38 ml-dtypes=0.5.0 numpy=2.2.1 opt-einsum=3.4.0 scipy=1.14.1
  0.5.0: jaxlib=0.5.0 ml-dtypes=0.5.1 numpy=2.2.2 opt-einsum=3.4.0 scipy=1.15.1
  0.5.1: jaxlib=0.5.1 ml-dtypes=0.5.1 numpy=2.2.3 opt-einsum=3.4.0 scipy=1.15.2
  0.5.2: jaxlib=0.5.1 ml-dtypes=0.5.1 numpy=2.2.4 opt-einsum=3.4.0 scipy=1.15.2
  0.5.3: jaxlib=0.5.3 ml-dtypes=0.5.1 numpy=2.2.4 opt-einsum=3.4.0 scipy=1.15.2
  0.6.0: jaxlib=0.6.0 ml-dtypes=0.5.1 numpy=2.2.5 opt-einsum=3.4.0 scipy=1.15.2
  0.6.1: jaxlib=0.6.1 ml-dtypes=0.5.1 numpy=2.2.6 opt-einsum=3.4.0 scipy=1.15.3
  0.6.2: jaxlib=0.6.2 ml-dtypes=0.5.1 numpy=2.3.1 opt-einsum=3.4.0 scipy=1.16.0
  0.7.0: jaxlib=0.7.0 ml-dtypes=0.5.3 numpy=2.3.2 opt-einsum=3.4.0 scipy=1.16.1
  0.7.1: jaxlib=0.7.1 ml-dtypes=0.5.3 numpy=2.3.2 opt-einsum=3.4.0 scipy=1.16.1
  0.7.2: jaxlib=0.7.2 ml-dtypes=0.5.3 numpy=2.3.3 opt-einsum=3.4.0 scipy=1.16.2
  0.8.0: jaxlib=0.8.0 ml-dtypes=0.5.3 numpy=2.3.4 opt-einsum=3.4.0 scipy=1.16.3
  0.8.1: jaxlib=0.8.1 ml-dtypes=0.5.4 numpy=2.3.5 opt-einsum=3.4.0 scipy=1.16.3
  0.8.2: jaxlib=0.8.2 ml-dtypes=0.5.4 numpy=2.3.5 opt-einsum=3.4.0 scipy=1.16.3
  0.8.3: jaxlib=0.8.3 ml-dtypes=0.5.4 numpy=2.4.2 opt-einsum=3.4.0 scipy=1.17.0
  0.9.0: jaxlib=0.9.0 ml-dtypes=0.5.4 numpy=2.4.2 opt-einsum=3.4.0 scipy=1.17.0
  0.9.0.1: jaxlib=0.9.0.1 ml-dtypes=0.5.4 numpy=2.4.2 opt-einsum=3.4.0 scipy=1.17.0
  0.9.1: jaxlib=0.9.1 ml-dtypes=0.5.4 numpy=2.4.3 opt-einsum=3.4.0 scipy=1.17.1
  0.9.2: jaxlib=0.9.2 ml-dtypes=0.5.4 numpy=2.4.4 opt-einsum=3.4.0 scipy=1.17.1
  0.10.0: jaxlib=0.10.0 ml-dtypes=0.5.4 numpy=2.4.4 opt-einsum=3.4.0 scipy=1.17.1
  0.10.1: jaxlib=0.10.1 ml-dtypes=0.5.4 numpy=2.4.6 opt-einsum=3.4.0 scipy=1.17.1
  0.10.2: jaxlib=0.10.2 ml-dtypes=0.5.4 numpy=2.5.0 opt-einsum=3.4.0 scipy=1.18.0
  0.11.0: jaxlib=0.11.0 ml-dtypes=0.5.4 numpy=2.5.1 opt-einsum=3.4.0 scipy=1.18.0
  0.11.1: jaxlib=0.11.1 ml-dtypes=0.6.0 numpy=2.5.2 opt-einsum=3.4.0 scipy=1.18.1
  0.11.2: jaxlib=0.11.2 ml-dtypes=0.6.0 numpy=2.5.3 opt-einsum=3.4.0 scipy=1.18.1
  0.12.0: jaxlib=0.12.0 ml-dtypes=0.6.0 numpy=2.5.4 opt-einsum=3.4.0 scipy=1.18.1
  0.12.0.1: jaxlib=0.12.0.1 ml-dtypes=0.6.0 numpy=2.5.4 opt-einsum=3.4.0 scipy=1.18.1
  0.12.1: jaxlib=0.12.1 ml-dtypes=0.7.0 numpy=2.5.5 opt-einsum=3.4.0 scipy=1.18.1
