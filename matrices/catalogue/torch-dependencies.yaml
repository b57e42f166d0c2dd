# The newest version of each dependency 14 days after each release, over its oldest and newest
# Python. Written by scripts/record_dependencies.py.
format: 1
releases:
  1.10.0: numpy=1.21.3 setuptools=58.5.3 typing-extensions=3.10.0.2
  1.10.1: numpy=1.21.5 setuptools=60.2.0 typing-extensions=4.0.1
  1.10.2: numpy=1.22.2 setuptools=60.8.2 typing-extensions=4.0.1
  1.11.0: numpy=1.22.3 setuptools=61.0.0 typing-extensions=4.1.1
  1.12.0: numpy=1.23.1 setuptools=63.1.0 typing-extensions=4.3.0
  1.12.1: numpy=1.23.2 setuptools=65.1.0 typing-extensions=4.3.0
  1.13.0: numpy=1.23.4 setuptools=65.5.1 typing-extensions=4.4.0 wheel=0.38.4
  1.13.1: numpy=1.24.1 setuptools=65.6.3 typing-extensions=4.4.0 wheel=0.38.4
  2.0.0: cmake=3.26.1 filelock=3.10.7 jinja2=3.1.2 lit=16.0.0 markupsafe=2.1.2 mpmath=1.3.0
    networkx=3.0 numpy=1.24.2 setuptools=67.6.1 sympy=1.11.1 triton=2.0.0 typing-extensions=4.5.0
    wheel=0.40.0
  2.0.1: cmake=3.26.3 filelock=3.12.0 jinja2=3.1.2 lit=16.0.5 markupsafe=2.1.2 mpmath=1.3.0
    networkx=3.1 numpy=1.24.3 setuptools=67.8.0 sympy=1.12 triton=2.0.0 typing-extensions=4.5.0
    wheel=0.40.0
  2.1.0: filelock=3.12.4 fsspec=2023.9.2 jinja2=3.1.2 markupsafe=2.1.3 mpmath=1.3.0 networkx=3.1
    numpy=1.26.1 setuptools=68.2.2 sympy=1.12 triton=2.1.0 typing-extensions=4.8.0
  2.1.1: filelock=3.13.1 fsspec=2023.10.0 jinja2=3.1.2 markupsafe=2.1.3 mpmath=1.3.0 networkx=3.2.1
    numpy=1.26.2 setuptools=69.0.2 sympy=1.12 triton=2.1.0 typing-extensions=4.8.0
  2.1.2: filelock=3.13.1 fsspec=2023.12.2 jinja2=3.1.2 markupsafe=2.1.3 mpmath=1.3.0 networkx=3.2.1
    numpy=1.26.2 setuptools=69.0.3 sympy=1.12 triton=2.1.0 typing-extensions=4.9.0
  2.2.0: filelock=3.13.1 fsspec=2024.2.0 jinja2=3.1.3 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.2.1
    numpy=1.26.4 setuptools=69.1.0 sympy=1.12 triton=2.2.0 typing-extensions=4.9.0
  2.2.1: filelock=3.13.1 fsspec=2024.2.0 jinja2=3.1.3 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.2.1
    numpy=1.26.4 setuptools=69.1.1 sympy=1.12 triton=2.2.0 typing-extensions=4.10.0
  2.2.2: filelock=3.13.4 fsspec=2024.3.1 jinja2=3.1.3 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.3
    numpy=1.26.4 setuptools=69.2.0 sympy=1.12 triton=2.2.0 typing-extensions=4.11.0
  2.3.0: filelock=3.14.0 fsspec=2024.3.1 jinja2=3.1.4 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.3
    numpy=1.26.4 setuptools=69.5.1 sympy=1.12 triton=2.3.0 typing-extensions=4.11.0
  2.3.1: filelock=3.15.3 fsspec=2024.6.0 jinja2=3.1.4 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.3
    numpy=2.0.0 setuptools=70.1.0 sympy=1.12.1 triton=2.3.1 typing-extensions=4.12.2
  2.4.0: filelock=3.15.4 fsspec=2024.6.1 jinja2=3.1.4 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.3
    numpy=2.0.1 setuptools=72.1.0 sympy=1.13.1 triton=3.0.0 typing-extensions=4.12.2
  2.4.1: filelock=3.16.1 fsspec=2024.9.0 jinja2=3.1.4 markupsafe=2.1.5 mpmath=1.3.0 networkx=3.3
    numpy=2.1.1 setuptools=75.1.0 sympy=1.13.3 triton=3.0.0 typing-extensions=4.12.2
  2.5.0: filelock=3.16.1 fsspec=2024.10.0 jinja2=3.1.4 markupsafe=3.0.2 mpmath=1.3.0 networkx=3.4.2
    numpy=2.1.2 setuptools=75.3.0 sympy=1.13.1 triton=3.1.0 typing-extensions=4.12.2
  2.5.1: filelock=3.16.1 fsspec=2024.10.0 jinja2=3.1.4 markupsafe=3.0.2 mpmath=1.3.0 networkx=3.4.2
    numpy=2.1.3 setuptools=75.4.0 sympy=1.13.1 triton=3.1.0 typing-extensions=4.12.2
  2.6.0: filelock=3.17.0 fsspec=2025.2.0 jinja2=3.1.5 markupsafe=3.0.2 mpmath=1.3.0 networkx=3.4.2
    numpy=2.2.2 setuptools=75.8.0 sympy=1.13.1 triton=3.2.0 typing-extensions=4.12.2
  2.7.0: filelock=3.18.0 fsspec=2025.3.2 jinja2=3.1.6 markupsafe=3.0.2 mpmath=1.3.0 networkx=3.4.2
    numpy=2.2.5 setuptools=80.3.1 sympy=1.14.0 triton=3.3.0 typing-extensions=4.13.2
  2.7.1: filelock=3.18.0 fsspec=2025.5.1 jinja2=3.1.6 markupsafe=3.0.2 mpmath=1.3.0 networkx=3.5
    numpy=2.3.0 setuptools=80.9.0 sympy=1.14.0 triton=3.3.1 typing-extensions=4.14.0
  2.8.0: filelock=3.19.1 fsspec=2025.7.0 importlib-metadata=8.7.0 jinja2=3.1.6 markupsafe=3.0.2
    mpmath=1.3.0 networkx=3.5 numpy=2.3.2 setuptools=80.9.0 sympy=1.14.0 triton=3.4.0
    typing-extensions=4.14.1 zipp=3.23.0
  2.9.0: filelock=3.20.0 fsspec=2025.9.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.5
    numpy=2.3.4 setuptools=80.9.0 sympy=1.14.0 triton=3.5.0 typing-extensions=4.15.0
  2.9.1: filelock=3.20.0 fsspec=2025.10.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6
    numpy=2.3.5 setuptools=80.9.0 sympy=1.14.0 triton=3.5.1 typing-extensions=4.15.0
  2.10.0: cuda-bindings=12.9.4 cuda-pathfinder=1.3.3 filelock=3.20.3 fsspec=2026.1.0 jinja2=3.1.6
    markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.4.2 setuptools=80.10.2 sympy=1.14.0
    triton=3.6.0 typing-extensions=4.15.0
  2.11.0: cuda-bindings=13.2.0 cuda-pathfinder=1.5.2 cuda-toolkit=13.0.2 filelock=3.25.2
    fsspec=2026.3.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.4.4
    setuptools=81.0.0 sympy=1.14.0 triton=3.6.0 typing-extensions=4.15.0
  2.12.0: cuda-bindings=13.3.0 cuda-pathfinder=1.5.5 cuda-toolkit=13.0.2 filelock=3.29.0
    fsspec=2026.4.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.4.6
    setuptools=81.0.0 sympy=1.14.0 triton=3.7.0 typing-extensions=4.15.0
  2.12.1: cuda-bindings=13.3.1 cuda-pathfinder=1.5.6 cuda-toolkit=13.0.2 filelock=3.29.4
    fsspec=2026.6.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.5.0
    setuptools=81.0.0 sympy=1.14.0 triton=3.7.1 typing-extensions=4.15.0
  2.13.0: cuda-bindings=13.3.1 cuda-pathfinder=1.6.0 cuda-toolkit=13.0.3.0 filelock=3.32.0
    fsspec=2026.6.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.5.1
    setuptools=83.0.0 sympy=1.14.0 triton=3.7.1 typing-extensions=4.16.0
  2.14.0: cuda-bindings=13.4.1 cuda-pathfinder=1.8.1 cuda-toolkit=13.0.3.0 filelock=3.32.7
    fsspec=2026.7.0 jinja2=3.1.6 markupsafe=3.0.3 mpmath=1.3.0 networkx=3.6.1 numpy=2.5.3
    setuptools=84.0.0 sympy=1.14.0 triton=3.8.0 typing-extensions=4.16.0
  2.14.1: cuda-bindings=13.4.4 cuda-pathfinder=1.8.3 cuda-toolkit=13.0.3.0 filelock=4.2.0
    fsspec=2026.9.0 jinja2=3.1.6 markupsafe=3.0.4 mpmath=1.3.0 networkx=3.7 numpy=2.5.4
    setuptools=84.0.0 sympy=1.14.0 triton=3.8.0 typing-extensions=4.16.0
  2.15.0: cuda-bindings=13.5.0 cuda-pathfinder=1.8.6 cuda-toolkit=13.2.2 filelock=4.2.10
    fsspec=2026.9.0 jinja2=3.1.6 markupsafe=3.0.4 mpmath=1.3.0 networkx=3.7 numpy=2.5.4
    setuptools=84.2.1 sympy=1.14.0 triton=3.9.0 typing-extensions=4.16.0
  2.16.0: cuda-bindings=13.5.1 cuda-pathfinder=1.10.2 cuda-toolkit=13.2.2 filelock=4.7.0
    fsspec=2026.9.0 jinja2=3.1.6 markupsafe=3.0.4 mpmath=1.3.0 networkx=3.7 numpy=2.5.5
    setuptools=84.2.1 sympy=1.14.0 triton=3.9.0 typing-extensions=4.16.0
