# The newest version of each dependency 14 days after each release, over its oldest and newest
# Python. Written by scripts/record_dependencies.py.
format: 1
releases:
  1.15.0: absl-py=0.8.1 astor=0.8.0 gast=0.2.2 google-pasta=0.1.7 grpcio=1.24.3 h5py=2.10.0
    keras-applications=1.0.8 keras-preprocessing=1.1.0 markdown=3.1.1 numpy=1.17.3 opt-einsum=3.1.0
    protobuf=3.10.0 setuptools=41.6.0 six=1.12.0 tensorboard=1.15.0 tensorflow-estimator=1.15.1
    termcolor=1.1.0 werkzeug=0.16.0 wheel=0.33.6 wrapt=1.11.2
  1.15.2: absl-py=0.9.0 astor=0.8.1 gast=0.2.2 google-pasta=0.1.8 grpcio=1.27.1 h5py=2.10.0
    keras-applications=1.0.8 keras-preprocessing=1.1.0 markdown=3.2 numpy=1.18.1 opt-einsum=3.1.0
    protobuf=3.11.3 setuptools=45.2.0 six=1.14.0 tensorboard=1.15.0 tensorflow-estimator=1.15.1
    termcolor=1.1.0 werkzeug=1.0.0 wheel=0.34.2 wrapt=1.11.2
  1.15.3: absl-py=0.9.0 astor=0.8.1 gast=0.2.2 google-pasta=0.2.0 grpcio=1.29.0 h5py=2.10.0
    importlib-metadata=1.6.0 keras-applications=1.0.8 keras-preprocessing=1.1.2 markdown=3.2.2
    numpy=1.18.4 opt-einsum=3.2.1 protobuf=3.12.2 setuptools=47.1.1 six=1.15.0 tensorboard=1.15.0
    tensorflow-estimator=1.15.1 termcolor=1.1.0 werkzeug=1.0.1 wheel=0.34.2 wrapt=1.12.1 zipp=3.1.0
  1.15.4: absl-py=0.10.0 astor=0.8.1 gast=0.2.2 google-pasta=0.2.0 grpcio=1.32.0 h5py=2.10.0
    importlib-metadata=2.0.0 keras-applications=1.0.8 keras-preprocessing=1.1.2 markdown=3.3
    numpy=1.18.5 opt-einsum=3.3.0 protobuf=3.13.0 setuptools=50.3.0 six=1.15.0 tensorboard=1.15.0
    tensorflow-estimator=1.15.1 termcolor=1.1.0 werkzeug=1.0.1 wheel=0.35.1 wrapt=1.12.1 zipp=3.3.0
  1.15.5: absl-py=0.11.0 astor=0.8.1 gast=0.2.2 google-pasta=0.2.0 grpcio=1.35.0 h5py=2.10.0
    importlib-metadata=3.4.0 keras-applications=1.0.8 keras-preprocessing=1.1.2 markdown=3.3.3
    numpy=1.18.5 opt-einsum=3.3.0 protobuf=3.14.0 setuptools=51.3.3 six=1.15.0 tensorboard=1.15.0
    tensorflow-estimator=1.15.1 termcolor=1.1.0 typing-extensions=3.7.4.3 werkzeug=1.0.1
    wheel=0.36.2 wrapt=1.12.1 zipp=3.4.0
  2.0.0: absl-py=0.8.1 astor=0.8.0 gast=0.2.2 google-pasta=0.1.7 grpcio=1.24.1 h5py=2.10.0
    keras-applications=1.0.8 keras-preprocessing=1.1.0 markdown=3.1.1 numpy=1.17.2 opt-einsum=3.1.0
    protobuf=3.10.0 setuptools=41.4.0 six=1.12.0 tensorboard=2.0.0 tensorflow-estimator=2.0.0
    termcolor=1.1.0 werkzeug=0.16.0 wheel=0.33.6 wrapt=1.11.2
  2.0.1: absl-py=0.9.0 astor=0.8.1 cachetools=4.0.0 certifi=2019.11.28 chardet=3.0.4 gast=0.2.2
    google-auth=1.11.0 google-auth-oauthlib=0.4.1 google-pasta=0.1.8 grpcio=1.27.1 h5py=2.10.0
    idna=2.8 keras-applications=1.0.8 keras-preprocessing=1.1.0 markdown=3.2 numpy=1.18.1
    oauthlib=3.1.0 opt-einsum=3.1.0 protobuf=3.11.3 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.22.0 requests-oauthlib=1.3.0 rsa=4.0 setuptools=45.2.0 six=1.14.0 tensorboard=2.0.2
    tensorflow-estimator=2.0.1 termcolor=1.1.0 urllib3=1.25.8 werkzeug=1.0.0 wheel=0.34.2
    wrapt=1.11.2
  2.0.2: absl-py=0.9.0 astor=0.8.1 cachetools=4.1.0 certifi=2020.4.5.1 chardet=3.0.4 gast=0.2.2
    google-auth=1.16.0 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.29.0 h5py=2.10.0
    idna=2.9 importlib-metadata=1.6.0 keras-applications=1.0.8 keras-preprocessing=1.1.2
    markdown=3.2.2 numpy=1.18.4 oauthlib=3.1.0 opt-einsum=3.2.1 protobuf=3.12.2 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.23.0 requests-oauthlib=1.3.0 rsa=4.0 setuptools=47.1.1
    six=1.15.0 tensorboard=2.0.2 tensorflow-estimator=2.0.1 termcolor=1.1.0 urllib3=1.25.9
    werkzeug=1.0.1 wheel=0.34.2 wrapt=1.12.1 zipp=3.1.0
  2.0.3: absl-py=0.10.0 astor=0.8.1 cachetools=4.1.1 certifi=2020.6.20 chardet=3.0.4 gast=0.2.2
    google-auth=1.22.1 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.32.0 h5py=2.10.0
    idna=2.10 importlib-metadata=2.0.0 keras-applications=1.0.8 keras-preprocessing=1.1.2
    markdown=3.3 numpy=1.18.5 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.13.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.24.0 requests-oauthlib=1.3.0 rsa=4.6 setuptools=50.3.0
    six=1.15.0 tensorboard=2.0.2 tensorflow-estimator=2.0.1 termcolor=1.1.0 urllib3=1.25.10
    werkzeug=1.0.1 wheel=0.35.1 wrapt=1.12.1 zipp=3.3.0
  2.0.4: absl-py=0.11.0 astor=0.8.1 cachetools=4.2.0 certifi=2020.12.5 chardet=4.0.0 gast=0.2.2
    google-auth=1.24.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0 grpcio=1.35.0 h5py=2.10.0
    idna=2.10 importlib-metadata=3.4.0 keras-applications=1.0.8 keras-preprocessing=1.1.2
    markdown=3.3.3 numpy=1.18.5 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7 setuptools=51.3.3
    six=1.15.0 tensorboard=2.0.2 tensorflow-estimator=2.0.1 termcolor=1.1.0
    typing-extensions=3.7.4.3 urllib3=1.26.2 werkzeug=1.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.0
  2.1.0: absl-py=0.9.0 astor=0.8.1 cachetools=4.0.0 certifi=2019.11.28 chardet=3.0.4 gast=0.2.2
    google-auth=1.10.2 google-auth-oauthlib=0.4.1 google-pasta=0.1.8 grpcio=1.26.0 h5py=2.10.0
    idna=2.8 keras-applications=1.0.8 keras-preprocessing=1.1.0 markdown=3.1.1 numpy=1.18.1
    oauthlib=3.1.0 opt-einsum=3.1.0 protobuf=3.11.2 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.22.0 requests-oauthlib=1.3.0 rsa=4.0 scipy=1.4.1 setuptools=45.1.0 six=1.14.0
    tensorboard=2.1.0 tensorflow-estimator=2.1.0 termcolor=1.1.0 urllib3=1.25.8 werkzeug=0.16.0
    wheel=0.33.6 wrapt=1.11.2
  2.1.1: absl-py=0.9.0 astor=0.8.1 cachetools=4.1.0 certifi=2020.4.5.1 chardet=3.0.4 gast=0.2.2
    google-auth=1.16.0 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.29.0 h5py=2.10.0
    idna=2.9 importlib-metadata=1.6.0 keras-applications=1.0.8 keras-preprocessing=1.1.0
    markdown=3.2.2 numpy=1.18.4 oauthlib=3.1.0 opt-einsum=3.2.1 protobuf=3.12.2 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.23.0 requests-oauthlib=1.3.0 rsa=4.0 scipy=1.4.1
    setuptools=47.1.1 six=1.15.0 tensorboard=2.1.1 tensorflow-estimator=2.1.0 termcolor=1.1.0
    urllib3=1.25.9 werkzeug=1.0.1 wheel=0.34.2 wrapt=1.12.1 zipp=3.1.0
  2.1.2: absl-py=0.10.0 astor=0.8.1 cachetools=4.1.1 certifi=2020.6.20 chardet=3.0.4 gast=0.2.2
    google-auth=1.22.1 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.32.0 h5py=2.10.0
    idna=2.10 importlib-metadata=2.0.0 keras-applications=1.0.8 keras-preprocessing=1.1.0
    markdown=3.3 numpy=1.18.5 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.13.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.24.0 requests-oauthlib=1.3.0 rsa=4.6 setuptools=50.3.0
    six=1.15.0 tensorboard=2.1.1 tensorflow-estimator=2.1.0 termcolor=1.1.0 urllib3=1.25.10
    werkzeug=1.0.1 wheel=0.35.1 wrapt=1.12.1 zipp=3.3.0
  2.1.3: absl-py=0.11.0 astor=0.8.1 cachetools=4.2.0 certifi=2020.12.5 chardet=4.0.0 gast=0.2.2
    google-auth=1.24.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0 grpcio=1.35.0 h5py=2.10.0
    idna=2.10 importlib-metadata=3.4.0 keras-applications=1.0.8 keras-preprocessing=1.1.0
    markdown=3.3.3 numpy=1.18.5 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7 setuptools=51.3.3
    six=1.15.0 tensorboard=2.1.1 tensorflow-estimator=2.1.0 termcolor=1.1.0
    typing-extensions=3.7.4.3 urllib3=1.26.2 werkzeug=1.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.0
  2.1.4: absl-py=0.13.0 astor=0.8.1 cachetools=4.2.2 certifi=2021.5.30 chardet=4.0.0 gast=0.2.2
    google-auth=1.32.0 google-auth-oauthlib=0.4.4 google-pasta=0.2.0 grpcio=1.38.1 h5py=2.10.0
    idna=2.10 importlib-metadata=4.6.0 keras-applications=1.0.8 keras-preprocessing=1.1.0
    markdown=3.3.4 numpy=1.18.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.0.0
    six=1.16.0 tensorboard=2.1.1 tensorflow-estimator=2.1.0 termcolor=1.1.0
    typing-extensions=3.10.0.0 urllib3=1.26.6 werkzeug=2.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.1
  2.2.0: absl-py=0.9.0 astunparse=1.6.3 cachetools=4.1.0 certifi=2020.4.5.1 chardet=3.0.4 gast=0.3.3
    google-auth=1.15.0 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.29.0 h5py=2.10.0
    idna=2.9 importlib-metadata=1.6.0 keras-preprocessing=1.1.2 markdown=3.2.2 numpy=1.18.4
    oauthlib=3.1.0 opt-einsum=3.2.1 protobuf=3.12.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.23.0 requests-oauthlib=1.3.0 rsa=4.0 scipy=1.4.1 setuptools=46.4.0 six=1.15.0
    tensorboard=2.2.1 tensorboard-plugin-wit=1.6.0.post3 tensorflow-estimator=2.2.0 termcolor=1.1.0
    urllib3=1.25.9 werkzeug=1.0.1 wheel=0.34.2 wrapt=1.12.1 zipp=3.1.0
  2.2.1: absl-py=0.10.0 astunparse=1.6.3 cachetools=4.1.1 certifi=2020.6.20 chardet=3.0.4 gast=0.3.3
    google-auth=1.22.1 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.32.0 h5py=2.10.0
    idna=2.10 importlib-metadata=2.0.0 keras-preprocessing=1.1.2 markdown=3.3 numpy=1.18.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.13.0 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.24.0 requests-oauthlib=1.3.0 rsa=4.6 setuptools=50.3.0 six=1.15.0 tensorboard=2.2.2
    tensorboard-plugin-wit=1.7.0 tensorflow-estimator=2.2.0 termcolor=1.1.0 urllib3=1.25.10
    werkzeug=1.0.1 wheel=0.35.1 wrapt=1.12.1 zipp=3.3.0
  2.2.2: absl-py=0.11.0 astunparse=1.6.3 cachetools=4.2.0 certifi=2020.12.5 chardet=4.0.0 gast=0.3.3
    google-auth=1.24.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0 grpcio=1.35.0 h5py=2.10.0
    idna=2.10 importlib-metadata=3.4.0 keras-preprocessing=1.1.2 markdown=3.3.3 numpy=1.18.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7 setuptools=51.3.3 six=1.15.0 tensorboard=2.2.2
    tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.2.0 termcolor=1.1.0
    typing-extensions=3.7.4.3 urllib3=1.26.2 werkzeug=1.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.0
  2.2.3: absl-py=0.13.0 astunparse=1.6.3 cachetools=4.2.2 certifi=2021.5.30 chardet=4.0.0 gast=0.3.3
    google-auth=1.32.0 google-auth-oauthlib=0.4.4 google-pasta=0.2.0 grpcio=1.38.1 h5py=2.10.0
    idna=2.10 importlib-metadata=4.6.0 keras-preprocessing=1.1.2 markdown=3.3.4 numpy=1.18.5
    oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.0.0 six=1.16.0 tensorboard=2.2.2
    tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.2.0 termcolor=1.1.0
    typing-extensions=3.10.0.0 urllib3=1.26.6 werkzeug=2.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.1
  2.3.0: absl-py=0.9.0 astunparse=1.6.3 cachetools=4.1.1 certifi=2020.6.20 chardet=3.0.4 gast=0.3.3
    google-auth=1.20.1 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.31.0 h5py=2.10.0
    idna=2.10 importlib-metadata=1.7.0 keras-preprocessing=1.1.2 markdown=3.2.2 numpy=1.18.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.12.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.24.0 requests-oauthlib=1.3.0 rsa=4.6 scipy=1.4.1 setuptools=49.3.1 six=1.15.0
    tensorboard=2.3.0 tensorboard-plugin-wit=1.7.0 tensorflow-estimator=2.3.0 termcolor=1.1.0
    urllib3=1.25.10 werkzeug=1.0.1 wheel=0.34.2 wrapt=1.12.1 zipp=3.1.0
  2.3.1: absl-py=0.10.0 astunparse=1.6.3 cachetools=4.1.1 certifi=2020.6.20 chardet=3.0.4 gast=0.3.3
    google-auth=1.22.1 google-auth-oauthlib=0.4.1 google-pasta=0.2.0 grpcio=1.32.0 h5py=2.10.0
    idna=2.10 importlib-metadata=2.0.0 keras-preprocessing=1.1.2 markdown=3.3 numpy=1.18.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.13.0 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.24.0 requests-oauthlib=1.3.0 rsa=4.6 setuptools=50.3.0 six=1.15.0 tensorboard=2.3.0
    tensorboard-plugin-wit=1.7.0 tensorflow-estimator=2.3.0 termcolor=1.1.0 urllib3=1.25.10
    werkzeug=1.0.1 wheel=0.35.1 wrapt=1.12.1 zipp=3.3.0
  2.3.2: absl-py=0.11.0 astunparse=1.6.3 cachetools=4.2.0 certifi=2020.12.5 chardet=4.0.0 gast=0.3.3
    google-auth=1.24.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0 grpcio=1.35.0 h5py=2.10.0
    idna=2.10 importlib-metadata=3.4.0 keras-preprocessing=1.1.2 markdown=3.3.3 numpy=1.18.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7 setuptools=51.3.3 six=1.15.0 tensorboard=2.4.1
    tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.3.0 termcolor=1.1.0
    typing-extensions=3.7.4.3 urllib3=1.26.2 werkzeug=1.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.0
  2.3.3: absl-py=0.13.0 astunparse=1.6.3 cachetools=4.2.2 certifi=2021.5.30 chardet=4.0.0 gast=0.3.3
    google-auth=1.32.0 google-auth-oauthlib=0.4.4 google-pasta=0.2.0 grpcio=1.38.1 h5py=2.10.0
    idna=2.10 importlib-metadata=4.6.0 keras-preprocessing=1.1.2 markdown=3.3.4 numpy=1.18.5
    oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.0.0 six=1.16.0 tensorboard=2.5.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.3.0
    termcolor=1.1.0 typing-extensions=3.10.0.0 urllib3=1.26.6 werkzeug=2.0.1 wheel=0.36.2
    wrapt=1.12.1 zipp=3.4.1
  2.3.4: absl-py=0.13.0 astunparse=1.6.3 cachetools=4.2.2 certifi=2021.5.30 charset-normalizer=2.0.4
    gast=0.3.3 google-auth=1.35.0 google-auth-oauthlib=0.4.5 google-pasta=0.2.0 grpcio=1.39.0
    h5py=2.10.0 idna=3.2 importlib-metadata=4.6.4 keras-preprocessing=1.1.2 markdown=3.3.4
    numpy=1.18.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.4.0 six=1.16.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.3.0
    termcolor=1.1.0 typing-extensions=3.10.0.0 urllib3=1.26.6 werkzeug=2.0.1 wheel=0.37.0
    wrapt=1.12.1 zipp=3.5.0
  2.4.0: absl-py=0.11.0 astunparse=1.6.3 cachetools=4.2.0 certifi=2020.12.5 chardet=4.0.0
    flatbuffers=1.12 gast=0.3.3 google-auth=1.24.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0
    grpcio=1.32.0 h5py=2.10.0 idna=2.10 importlib-metadata=3.3.0 keras-preprocessing=1.1.2
    markdown=3.3.3 numpy=1.19.4 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.6 setuptools=51.1.0
    six=1.15.0 tensorboard=2.4.0 tensorboard-plugin-wit=1.7.0 tensorflow-estimator=2.4.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.2 werkzeug=1.0.1 wheel=0.36.2
    wrapt=1.12.1 zipp=3.4.0
  2.4.1: absl-py=0.11.0 astunparse=1.6.3 cachetools=4.2.1 certifi=2020.12.5 chardet=4.0.0
    flatbuffers=1.12 gast=0.3.3 google-auth=1.25.0 google-auth-oauthlib=0.4.2 google-pasta=0.2.0
    grpcio=1.32.0 h5py=2.10.0 idna=2.10 importlib-metadata=3.4.0 keras-preprocessing=1.1.2
    markdown=3.3.3 numpy=1.19.5 oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.14.0 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7 setuptools=53.0.0
    six=1.15.0 tensorboard=2.4.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.4.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.3 werkzeug=1.0.1 wheel=0.36.2
    wrapt=1.12.1 zipp=3.4.0
  2.4.2: absl-py=0.13.0 astunparse=1.6.3 cachetools=4.2.2 certifi=2021.5.30 chardet=4.0.0
    flatbuffers=1.12 gast=0.3.3 google-auth=1.32.0 google-auth-oauthlib=0.4.4 google-pasta=0.2.0
    grpcio=1.32.0 h5py=2.10.0 idna=2.10 importlib-metadata=4.6.0 keras-preprocessing=1.1.2
    markdown=3.3.4 numpy=1.19.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.0.0
    six=1.15.0 tensorboard=2.5.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0
    tensorflow-estimator=2.4.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.6
    werkzeug=2.0.1 wheel=0.36.2 wrapt=1.12.1 zipp=3.4.1
  2.4.3: absl-py=0.13.0 astunparse=1.6.3 cachetools=4.2.2 certifi=2021.5.30 charset-normalizer=2.0.4
    flatbuffers=1.12 gast=0.3.3 google-auth=1.35.0 google-auth-oauthlib=0.4.5 google-pasta=0.2.0
    grpcio=1.32.0 h5py=2.10.0 idna=3.2 importlib-metadata=4.6.4 keras-preprocessing=1.1.2
    markdown=3.3.4 numpy=1.19.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.4.0
    six=1.15.0 tensorboard=2.6.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0
    tensorflow-estimator=2.4.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.6
    werkzeug=2.0.1 wheel=0.37.0 wrapt=1.12.1 zipp=3.5.0
  2.4.4: absl-py=0.15.0 astunparse=1.6.3 cachetools=4.2.4 certifi=2021.10.8 charset-normalizer=2.0.7
    flatbuffers=1.12 gast=0.3.3 google-auth=2.3.3 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.32.0 h5py=2.10.0 idna=3.3 importlib-metadata=4.8.2 keras-preprocessing=1.1.2
    markdown=3.3.4 numpy=1.19.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.19.1 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=59.0.1
    six=1.15.0 tensorboard=2.7.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0
    tensorflow-estimator=2.4.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.7
    werkzeug=2.0.2 wheel=0.37.0 wrapt=1.12.1 zipp=3.6.0
  2.5.0: absl-py=0.12.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.2 certifi=2020.12.5
    chardet=4.0.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.30.1 google-auth-oauthlib=0.4.4
    google-pasta=0.2.0 grpcio=1.34.1 h5py=3.1.0 idna=2.10 importlib-metadata=4.3.0
    keras-nightly=2.5.0.dev2021032900 keras-preprocessing=1.1.2 markdown=3.3.4 numpy=1.19.5
    oauthlib=3.1.0 opt-einsum=3.3.0 protobuf=3.17.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.25.1 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.0.0 six=1.15.0 tensorboard=2.5.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.5.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.5 werkzeug=2.0.1 wheel=0.36.2
    wrapt=1.12.1 zipp=3.4.1
  2.5.1: absl-py=0.13.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.2 certifi=2021.5.30
    charset-normalizer=2.0.4 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.5 google-pasta=0.2.0 grpcio=1.34.1 h5py=3.1.0 idna=3.2
    importlib-metadata=4.6.4 keras-nightly=2.5.0.dev2021032900 keras-preprocessing=1.1.2
    markdown=3.3.4 numpy=1.19.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.4.0
    six=1.15.0 tensorboard=2.6.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0
    tensorflow-estimator=2.5.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.6
    werkzeug=2.0.1 wheel=0.37.0 wrapt=1.12.1 zipp=3.5.0
  2.5.2: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2021.10.8
    charset-normalizer=2.0.7 flatbuffers=1.12 gast=0.4.0 google-auth=2.3.3
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.34.1 h5py=3.1.0 idna=3.3
    importlib-metadata=4.8.2 keras-nightly=2.5.0.dev2021032900 keras-preprocessing=1.1.2
    markdown=3.3.4 numpy=1.19.5 oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.19.1 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=59.0.1
    six=1.15.0 tensorboard=2.7.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0
    tensorflow-estimator=2.5.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.7
    werkzeug=2.0.2 wheel=0.37.0 wrapt=1.12.1 zipp=3.6.0
  2.5.3: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=5.0.0 certifi=2021.10.8
    charset-normalizer=2.0.12 flatbuffers=1.12 gast=0.4.0 google-auth=2.6.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.34.1 h5py=3.1.0 idna=3.3
    importlib-metadata=4.11.1 keras-nightly=2.5.0.dev2021032900 keras-preprocessing=1.1.2
    markdown=3.3.6 numpy=1.19.5 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8
    pyasn1-modules=0.2.8 requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=60.9.2
    six=1.15.0 tensorboard=2.8.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1
    tensorflow-estimator=2.5.0 termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.8
    werkzeug=2.0.3 wheel=0.37.1 wrapt=1.12.1 zipp=3.7.0
  2.6.0: absl-py=0.13.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.2 certifi=2021.5.30
    charset-normalizer=2.0.4 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.5 google-pasta=0.2.0 grpcio=1.39.0 h5py=3.1.0 idna=3.2
    importlib-metadata=4.6.4 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.4 numpy=1.19.5
    oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.17.3 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=57.4.0 six=1.15.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.6 werkzeug=2.0.1 wheel=0.37.0
    wrapt=1.12.1 zipp=3.5.0
  2.6.1: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2021.10.8
    charset-normalizer=2.0.7 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=2.3.3
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.41.1 h5py=3.1.0 idna=3.3
    importlib-metadata=4.8.2 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.4 numpy=1.19.5
    oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.19.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=59.0.1 six=1.15.0 tensorboard=2.7.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.7 werkzeug=2.0.2 wheel=0.37.0
    wrapt=1.12.1 zipp=3.6.0
  2.6.2: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2021.10.8
    charset-normalizer=2.0.7 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.42.0 h5py=3.1.0 idna=3.3
    importlib-metadata=4.8.2 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.6 numpy=1.19.5
    oauthlib=3.1.1 opt-einsum=3.3.0 protobuf=3.19.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.26.0 requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=59.1.1 six=1.15.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.7.4.3 urllib3=1.26.7 werkzeug=2.0.2 wheel=0.37.0
    wrapt=1.12.1 zipp=3.6.0
  2.6.3: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2021.10.8
    charset-normalizer=2.0.12 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.43.0 h5py=3.1.0 idna=3.3
    importlib-metadata=4.11.1 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.6 numpy=1.19.5
    oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=60.9.2 six=1.15.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.10.0.2 urllib3=1.26.8 werkzeug=2.0.3 wheel=0.37.1
    wrapt=1.12.1 zipp=3.7.0
  2.6.4: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2022.5.18.1
    charset-normalizer=2.0.12 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.1.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.7 numpy=1.19.5
    oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.20.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.15.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.10.0.2 urllib3=1.26.9 werkzeug=2.1.2 wheel=0.37.1
    wrapt=1.12.1 zipp=3.8.0
  2.6.5: absl-py=0.15.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2022.5.18.1
    charset-normalizer=2.0.12 clang=5.0 flatbuffers=1.12 gast=0.4.0 google-auth=1.35.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.1.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.6.0 keras-preprocessing=1.1.2 markdown=3.3.7 numpy=1.19.5
    oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.15.0 tensorboard=2.6.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.6.0
    termcolor=1.1.0 typing-extensions=3.10.0.2 urllib3=1.26.9 werkzeug=2.1.2 wheel=0.37.1
    wrapt=1.12.1 zipp=3.8.0
  2.7.0: absl-py=1.0.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=4.2.4 certifi=2021.10.8
    charset-normalizer=2.0.7 flatbuffers=2.0 gast=0.4.0 google-auth=2.3.3 google-auth-oauthlib=0.4.6
    google-pasta=0.2.0 grpcio=1.42.0 h5py=3.6.0 idna=3.3 importlib-metadata=4.8.2 keras=2.7.0
    keras-preprocessing=1.1.2 libclang=11.1.0 markdown=3.3.6 numpy=1.21.4 oauthlib=3.1.1
    opt-einsum=3.3.0 protobuf=3.19.1 pyasn1=0.4.8 pyasn1-modules=0.2.8 requests=2.26.0
    requests-oauthlib=1.3.0 rsa=4.7.2 setuptools=59.1.1 six=1.16.0 tensorboard=2.7.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.0 tensorflow-estimator=2.7.0
    tensorflow-io-gcs-filesystem=0.22.0 termcolor=1.1.0 typing-extensions=4.0.0 urllib3=1.26.7
    werkzeug=2.0.2 wheel=0.37.0 wrapt=1.13.3 zipp=3.6.0
  2.7.1: absl-py=1.0.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=5.0.0 certifi=2021.10.8
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.4.0 google-auth=2.6.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.43.0 h5py=3.6.0 idna=3.3
    importlib-metadata=4.11.1 keras=2.7.0 keras-preprocessing=1.1.2 libclang=13.0.0 markdown=3.3.6
    numpy=1.22.2 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=60.9.2 six=1.16.0 tensorboard=2.8.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.7.0
    tensorflow-io-gcs-filesystem=0.24.0 termcolor=1.1.0 typing-extensions=4.1.1 urllib3=1.26.8
    werkzeug=2.0.3 wheel=0.37.1 wrapt=1.13.3 zipp=3.7.0
  2.7.2: absl-py=1.0.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.4.0 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.7.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.20.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.16.0 tensorboard=2.9.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.7.0
    tensorflow-io-gcs-filesystem=0.26.0 termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9
    werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.0
  2.7.3: absl-py=1.1.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.4.0 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.7.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.16.0 tensorboard=2.9.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.7.0
    tensorflow-io-gcs-filesystem=0.26.0 termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9
    werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.0
  2.7.4: absl-py=1.2.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.14 charset-normalizer=2.1.1
    flatbuffers=2.0.7 gast=0.4.0 google-auth=2.11.0 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.48.1 h5py=3.7.0 idna=3.4 importlib-metadata=4.12.0 keras=2.7.0
    keras-preprocessing=1.1.2 libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.3
    oauthlib=3.2.1 opt-einsum=3.3.0 protobuf=3.19.5 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.28.1 requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.3.0 six=1.16.0 tensorboard=2.10.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.7.0
    tensorflow-io-gcs-filesystem=0.27.0 termcolor=2.0.1 typing-extensions=4.3.0 urllib3=1.26.12
    werkzeug=2.2.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.1
  2.8.0: absl-py=1.0.0 astunparse=1.6.3 cached-property=1.5.2 cachetools=5.0.0 certifi=2021.10.8
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.5.3 google-auth=2.6.0
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.43.0 h5py=3.6.0 idna=3.3
    importlib-metadata=4.11.1 keras=2.8.0 keras-preprocessing=1.1.2 libclang=13.0.0 markdown=3.3.6
    numpy=1.22.2 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=60.9.2 six=1.16.0 tensorboard=2.8.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-io-gcs-filesystem=0.24.0
    termcolor=1.1.0 tf-estimator-nightly=2.8.0.dev2021122109 typing-extensions=4.1.1 urllib3=1.26.8
    werkzeug=2.0.3 wheel=0.37.1 wrapt=1.13.3 zipp=3.7.0
  2.8.1: absl-py=1.0.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.5.3 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.8.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.20.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.16.0 tensorboard=2.8.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.8.0
    tensorflow-io-gcs-filesystem=0.26.0 termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9
    werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.0
  2.8.2: absl-py=1.1.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=2.0 gast=0.5.3 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.8.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 protobuf=3.19.4 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8 setuptools=62.3.2 six=1.16.0 tensorboard=2.8.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.8.0
    tensorflow-io-gcs-filesystem=0.26.0 termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9
    werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.0
  2.8.3: absl-py=1.2.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.14 charset-normalizer=2.1.1
    flatbuffers=2.0.7 gast=0.5.3 google-auth=2.11.0 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.48.1 h5py=3.7.0 idna=3.4 importlib-metadata=4.12.0 keras=2.8.0
    keras-preprocessing=1.1.2 libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.3
    oauthlib=3.2.1 opt-einsum=3.3.0 protobuf=3.19.5 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.28.1 requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.3.0 six=1.16.0 tensorboard=2.8.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.8.0
    tensorflow-io-gcs-filesystem=0.27.0 termcolor=2.0.1 typing-extensions=4.3.0 urllib3=1.26.12
    werkzeug=2.2.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.1
  2.8.4: absl-py=1.3.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.24 charset-normalizer=2.1.1
    flatbuffers=22.11.23 gast=0.5.3 google-auth=2.14.1 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.51.1 h5py=3.7.0 idna=3.4 importlib-metadata=5.1.0 keras=2.8.0 keras-preprocessing=1.1.2
    libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.5 oauthlib=3.2.2 opt-einsum=3.3.0
    protobuf=3.19.6 pyasn1=0.4.8 pyasn1-modules=0.2.8 requests=2.28.1 requests-oauthlib=1.3.1
    rsa=4.9 setuptools=65.6.3 six=1.16.0 tensorboard=2.8.0 tensorboard-data-server=0.6.1
    tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.8.0 tensorflow-io-gcs-filesystem=0.28.0
    termcolor=2.1.1 typing-extensions=4.4.0 urllib3=1.26.13 werkzeug=2.2.2 wheel=0.38.4 wrapt=1.14.1
    zipp=3.11.0
  2.9.0: absl-py=1.0.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=1.12 gast=0.4.0 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.9.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 packaging=21.3 protobuf=3.20.1 pyasn1=0.4.8
    pyasn1-modules=0.2.8 pyparsing=3.0.9 requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8
    setuptools=62.3.2 six=1.16.0 tensorboard=2.9.0 tensorboard-data-server=0.6.1
    tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.9.0 tensorflow-io-gcs-filesystem=0.26.0
    termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9 werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1
    zipp=3.8.0
  2.9.1: absl-py=1.1.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.5.18.1
    charset-normalizer=2.0.12 flatbuffers=1.12 gast=0.4.0 google-auth=2.6.6
    google-auth-oauthlib=0.4.6 google-pasta=0.2.0 grpcio=1.46.3 h5py=3.7.0 idna=3.3
    importlib-metadata=4.11.4 keras=2.9.0 keras-preprocessing=1.1.2 libclang=14.0.1 markdown=3.3.7
    numpy=1.22.4 oauthlib=3.2.0 opt-einsum=3.3.0 packaging=21.3 protobuf=3.19.4 pyasn1=0.4.8
    pyasn1-modules=0.2.8 pyparsing=3.0.9 requests=2.27.1 requests-oauthlib=1.3.1 rsa=4.8
    setuptools=62.3.2 six=1.16.0 tensorboard=2.9.0 tensorboard-data-server=0.6.1
    tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.9.0 tensorflow-io-gcs-filesystem=0.26.0
    termcolor=1.1.0 typing-extensions=4.2.0 urllib3=1.26.9 werkzeug=2.1.2 wheel=0.37.1 wrapt=1.14.1
    zipp=3.8.0
  2.9.2: absl-py=1.2.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.14 charset-normalizer=2.1.1
    flatbuffers=1.12 gast=0.4.0 google-auth=2.11.0 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.48.1 h5py=3.7.0 idna=3.4 importlib-metadata=4.12.0 keras=2.9.0
    keras-preprocessing=1.1.2 libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.3
    oauthlib=3.2.1 opt-einsum=3.3.0 packaging=21.3 protobuf=3.19.5 pyasn1=0.4.8 pyasn1-modules=0.2.8
    pyparsing=3.0.9 requests=2.28.1 requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.3.0 six=1.16.0
    tensorboard=2.9.1 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1
    tensorflow-estimator=2.9.0 tensorflow-io-gcs-filesystem=0.27.0 termcolor=2.0.1
    typing-extensions=4.3.0 urllib3=1.26.12 werkzeug=2.2.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.1
  2.9.3: absl-py=1.3.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.24 charset-normalizer=2.1.1
    flatbuffers=1.12 gast=0.4.0 google-auth=2.14.1 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.51.1 h5py=3.7.0 idna=3.4 importlib-metadata=5.1.0 keras=2.9.0 keras-preprocessing=1.1.2
    libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.5 oauthlib=3.2.2 opt-einsum=3.3.0
    packaging=21.3 protobuf=3.19.6 pyasn1=0.4.8 pyasn1-modules=0.2.8 pyparsing=3.0.9 requests=2.28.1
    requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.6.3 six=1.16.0 tensorboard=2.9.1
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.9.0
    tensorflow-io-gcs-filesystem=0.28.0 termcolor=2.1.1 typing-extensions=4.4.0 urllib3=1.26.13
    werkzeug=2.2.2 wheel=0.38.4 wrapt=1.14.1 zipp=3.11.0
  2.10.0: absl-py=1.2.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.14 charset-normalizer=2.1.1
    flatbuffers=2.0.7 gast=0.4.0 google-auth=2.11.1 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.48.1 h5py=3.7.0 idna=3.4 importlib-metadata=4.12.0 keras=2.10.0
    keras-preprocessing=1.1.2 libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.3
    oauthlib=3.2.1 opt-einsum=3.3.0 packaging=21.3 protobuf=3.19.5 pyasn1=0.4.8 pyasn1-modules=0.2.8
    pyparsing=3.0.9 requests=2.28.1 requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.3.0 six=1.16.0
    tensorboard=2.10.0 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1
    tensorflow-estimator=2.10.0 tensorflow-io-gcs-filesystem=0.27.0 termcolor=2.0.1
    typing-extensions=4.3.0 urllib3=1.26.12 werkzeug=2.2.2 wheel=0.37.1 wrapt=1.14.1 zipp=3.8.1
  2.10.1: absl-py=1.3.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.24 charset-normalizer=2.1.1
    flatbuffers=22.11.23 gast=0.4.0 google-auth=2.14.1 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.51.1 h5py=3.7.0 idna=3.4 importlib-metadata=5.1.0 keras=2.10.0
    keras-preprocessing=1.1.2 libclang=14.0.6 markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.5
    oauthlib=3.2.2 opt-einsum=3.3.0 packaging=21.3 protobuf=3.19.6 pyasn1=0.4.8 pyasn1-modules=0.2.8
    pyparsing=3.0.9 requests=2.28.1 requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.6.3 six=1.16.0
    tensorboard=2.10.1 tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1
    tensorflow-estimator=2.10.0 tensorflow-io-gcs-filesystem=0.28.0 termcolor=2.1.1
    typing-extensions=4.4.0 urllib3=1.26.13 werkzeug=2.2.2 wheel=0.38.4 wrapt=1.14.1 zipp=3.11.0
  2.11.0: absl-py=1.3.0 astunparse=1.6.3 cachetools=5.2.0 certifi=2022.9.24 charset-normalizer=2.1.1
    flatbuffers=22.11.23 gast=0.4.0 google-auth=2.15.0 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.51.1 h5py=3.7.0 idna=3.4 importlib-metadata=5.1.0 keras=2.11.0 libclang=14.0.6
    markdown=3.4.1 markupsafe=2.1.1 numpy=1.23.5 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=21.3
    protobuf=3.19.6 pyasn1=0.4.8 pyasn1-modules=0.2.8 pyparsing=3.0.9 requests=2.28.1
    requests-oauthlib=1.3.1 rsa=4.9 setuptools=65.6.3 six=1.16.0 tensorboard=2.11.0
    tensorboard-data-server=0.6.1 tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.11.0
    tensorflow-io-gcs-filesystem=0.28.0 termcolor=2.1.1 typing-extensions=4.4.0 urllib3=1.26.13
    werkzeug=2.2.2 wheel=0.38.4 wrapt=1.14.1 zipp=3.11.0
  2.11.1: absl-py=1.4.0 astunparse=1.6.3 cachetools=5.3.0 certifi=2022.12.7 charset-normalizer=3.1.0
    flatbuffers=23.3.3 gast=0.4.0 google-auth=2.17.1 google-auth-oauthlib=0.4.6 google-pasta=0.2.0
    grpcio=1.53.0 h5py=3.8.0 idna=3.4 importlib-metadata=6.1.0 keras=2.11.0 libclang=16.0.0
    markdown=3.4.3 markupsafe=2.1.2 numpy=1.24.2 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.0
    protobuf=3.19.6 pyasn1=0.4.8 pyasn1-modules=0.2.8 requests=2.28.2 requests-oauthlib=1.3.1
    rsa=4.9 setuptools=67.6.1 six=1.16.0 tensorboard=2.11.2 tensorboard-data-server=0.6.1
    tensorboard-plugin-wit=1.8.1 tensorflow-estimator=2.11.0 tensorflow-io-gcs-filesystem=0.32.0
    termcolor=2.2.0 typing-extensions=4.5.0 urllib3=1.26.15 werkzeug=2.2.3 wheel=0.40.0 wrapt=1.14.1
    zipp=3.15.0
  2.12.0: absl-py=1.4.0 astunparse=1.6.3 cachetools=5.3.0 certifi=2022.12.7 charset-normalizer=3.1.0
    flatbuffers=23.3.3 gast=0.4.0 google-auth=2.17.2 google-auth-oauthlib=1.0.0 google-pasta=0.2.0
    grpcio=1.53.0 h5py=3.8.0 idna=3.4 importlib-metadata=6.1.0 jax=0.4.8 keras=2.12.0
    libclang=16.0.0 markdown=3.4.3 markupsafe=2.1.2 ml-dtypes=0.0.4 numpy=1.23.5 oauthlib=3.2.2
    opt-einsum=3.3.0 packaging=23.0 protobuf=4.22.1 pyasn1=0.4.8 pyasn1-modules=0.2.8
    requests=2.28.2 requests-oauthlib=1.3.1 rsa=4.9 scipy=1.10.1 setuptools=67.6.1 six=1.16.0
    tensorboard=2.12.1 tensorboard-data-server=0.7.0 tensorboard-plugin-wit=1.8.1
    tensorflow-estimator=2.12.0 tensorflow-io-gcs-filesystem=0.32.0 termcolor=2.2.0
    typing-extensions=4.5.0 urllib3=1.26.15 werkzeug=2.2.3 wheel=0.40.0 wrapt=1.14.1 zipp=3.15.0
  2.12.1: absl-py=1.4.0 astunparse=1.6.3 cachetools=5.3.1 certifi=2023.5.7 charset-normalizer=3.2.0
    flatbuffers=23.5.26 gast=0.4.0 google-auth=2.22.0 google-auth-oauthlib=1.0.0 google-pasta=0.2.0
    grpcio=1.56.2 h5py=3.9.0 idna=3.4 importlib-metadata=6.8.0 jax=0.4.13 keras=2.12.0
    libclang=16.0.6 markdown=3.4.3 markupsafe=2.1.3 ml-dtypes=0.2.0 numpy=1.24.3 oauthlib=3.2.2
    opt-einsum=3.3.0 packaging=23.1 protobuf=4.23.4 pyasn1=0.5.0 pyasn1-modules=0.3.0
    requests=2.31.0 requests-oauthlib=1.3.1 rsa=4.9 scipy=1.11.1 setuptools=68.0.0 six=1.16.0
    tensorboard=2.12.3 tensorboard-data-server=0.7.1 tensorflow-estimator=2.12.0
    tensorflow-io-gcs-filesystem=0.32.0 termcolor=2.3.0 typing-extensions=4.5.0 urllib3=1.26.16
    werkzeug=2.3.6 wheel=0.40.0 wrapt=1.14.1 zipp=3.16.2
  2.13.0: absl-py=1.4.0 astunparse=1.6.3 cachetools=5.3.1 certifi=2023.5.7 charset-normalizer=3.2.0
    flatbuffers=23.5.26 gast=0.4.0 google-auth=2.22.0 google-auth-oauthlib=1.0.0 google-pasta=0.2.0
    grpcio=1.56.2 h5py=3.9.0 idna=3.4 importlib-metadata=6.8.0 keras=2.13.1 libclang=16.0.6
    markdown=3.4.3 markupsafe=2.1.3 numpy=1.24.3 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.1
    protobuf=4.23.4 pyasn1=0.5.0 pyasn1-modules=0.3.0 requests=2.31.0 requests-oauthlib=1.3.1
    rsa=4.9 setuptools=68.0.0 six=1.16.0 tensorboard=2.13.0 tensorboard-data-server=0.7.1
    tensorflow-estimator=2.13.0 tensorflow-io-gcs-filesystem=0.32.0 termcolor=2.3.0
    typing-extensions=4.5.0 urllib3=1.26.16 werkzeug=2.3.6 wheel=0.40.0 wrapt=1.15.0 zipp=3.16.2
  2.13.1: absl-py=2.0.0 astunparse=1.6.3 cachetools=5.3.1 certifi=2023.7.22 charset-normalizer=3.3.0
    flatbuffers=23.5.26 gast=0.4.0 google-auth=2.23.3 google-auth-oauthlib=1.0.0 google-pasta=0.2.0
    grpcio=1.59.0 h5py=3.10.0 idna=3.4 importlib-metadata=6.8.0 keras=2.13.1 libclang=16.0.6
    markdown=3.5 markupsafe=2.1.3 numpy=1.24.3 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.2
    protobuf=4.24.4 pyasn1=0.5.0 pyasn1-modules=0.3.0 requests=2.31.0 requests-oauthlib=1.3.1
    rsa=4.9 setuptools=68.2.2 six=1.16.0 tensorboard=2.13.0 tensorboard-data-server=0.7.1
    tensorflow-estimator=2.13.0 tensorflow-io-gcs-filesystem=0.34.0 termcolor=2.3.0
    typing-extensions=4.5.0 urllib3=2.0.6 werkzeug=3.0.0 wheel=0.41.2 wrapt=1.15.0 zipp=3.17.0
  2.14.0: absl-py=2.0.0 astunparse=1.6.3 cachetools=5.3.1 certifi=2023.7.22 charset-normalizer=3.3.0
    flatbuffers=23.5.26 gast=0.5.4 google-auth=2.23.3 google-auth-oauthlib=1.0.0 google-pasta=0.2.0
    grpcio=1.59.0 h5py=3.10.0 idna=3.4 importlib-metadata=6.8.0 keras=2.14.0 libclang=16.0.6
    markdown=3.5 markupsafe=2.1.3 ml-dtypes=0.2.0 numpy=1.26.0 oauthlib=3.2.2 opt-einsum=3.3.0
    packaging=23.2 protobuf=4.24.4 pyasn1=0.5.0 pyasn1-modules=0.3.0 requests=2.31.0
    requests-oauthlib=1.3.1 rsa=4.9 setuptools=68.2.2 six=1.16.0 tensorboard=2.14.1
    tensorboard-data-server=0.7.1 tensorflow-estimator=2.14.0 tensorflow-io-gcs-filesystem=0.34.0
    termcolor=2.3.0 typing-extensions=4.8.0 urllib3=2.0.6 werkzeug=3.0.0 wheel=0.41.2 wrapt=1.14.1
    zipp=3.17.0
  2.14.1: absl-py=2.0.0 astunparse=1.6.3 cachetools=5.3.2 certifi=2023.11.17
    charset-normalizer=3.3.2 flatbuffers=23.5.26 gast=0.5.4 google-auth=2.23.4
    google-auth-oauthlib=1.0.0 google-pasta=0.2.0 grpcio=1.59.3 h5py=3.10.0 idna=3.6
    importlib-metadata=6.8.0 keras=2.14.0 libclang=16.0.6 markdown=3.5.1 markupsafe=2.1.3
    ml-dtypes=0.2.0 numpy=1.26.2 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.2 protobuf=4.25.1
    pyasn1=0.5.1 pyasn1-modules=0.3.0 requests=2.31.0 requests-oauthlib=1.3.1 rsa=4.9
    setuptools=69.0.2 six=1.16.0 tensorboard=2.14.1 tensorboard-data-server=0.7.2
    tensorflow-estimator=2.14.0 tensorflow-io-gcs-filesystem=0.34.0 termcolor=2.3.0
    typing-extensions=4.8.0 urllib3=2.1.0 werkzeug=3.0.1 wheel=0.42.0 wrapt=1.14.1 zipp=3.17.0
  2.15.0: absl-py=2.0.0 astunparse=1.6.3 cachetools=5.3.2 certifi=2023.11.17
    charset-normalizer=3.3.2 flatbuffers=23.5.26 gast=0.5.4 google-auth=2.23.4
    google-auth-oauthlib=1.1.0 google-pasta=0.2.0 grpcio=1.59.3 h5py=3.10.0 idna=3.6
    importlib-metadata=6.8.0 keras=2.15.0 libclang=16.0.6 markdown=3.5.1 markupsafe=2.1.3
    ml-dtypes=0.2.0 numpy=1.26.2 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.2 protobuf=4.23.4
    pyasn1=0.5.1 pyasn1-modules=0.3.0 requests=2.31.0 requests-oauthlib=1.3.1 rsa=4.9
    setuptools=69.0.2 six=1.16.0 tensorboard=2.15.1 tensorboard-data-server=0.7.2
    tensorflow-estimator=2.15.0 tensorflow-io-gcs-filesystem=0.34.0 termcolor=2.3.0
    typing-extensions=4.8.0 urllib3=2.1.0 werkzeug=3.0.1 wheel=0.42.0 wrapt=1.14.1 zipp=3.17.0
  2.15.0.post1: absl-py=2.0.0 astunparse=1.6.3 cachetools=5.3.2 certifi=2023.11.17
    charset-normalizer=3.3.2 flatbuffers=23.5.26 gast=0.5.4 google-auth=2.25.2
    google-auth-oauthlib=1.2.0 google-pasta=0.2.0 grpcio=1.60.0 h5py=3.10.0 idna=3.6
    importlib-metadata=7.0.0 keras=2.15.0 libclang=16.0.6 markdown=3.5.1 markupsafe=2.1.3
    ml-dtypes=0.2.0 numpy=1.26.2 oauthlib=3.2.2 opt-einsum=3.3.0 packaging=23.2 protobuf=4.23.4
    pyasn1=0.5.1 pyasn1-modules=0.3.0 requests=2.31.0 requests-oauthlib=1.3.1 rsa=4.9
    setuptools=69.0.2 six=1.16.0 tensorboard=2.15.1 tensorboard-data-server=0.7.2
    tensorflow-estimator=2.15.0 tensorflow-io-gcs-filesystem=0.35.0 termcolor=2.4.0
    typing-extensions=4.9.0 urllib3=2.1.0 werkzeug=3.0.1 wheel=0.42.0 wrapt=1.14.1 zipp=3.17.0
  2.15.1: absl-py=2.1.0 astunparse=1.6.3 cachetools=5.3.3 certifi=2024.2.2 charset-normalizer=3.3.2
    flatbuffers=24.3.7 gast=0.5.4 google-auth=2.29.0 google-auth-oauthlib=1.2.0 google-pasta=0.2.0
    grpcio=1.62.1 h5py=3.10.0 idna=3.6 importlib-metadata=7.1.0 keras=2.15.0 libclang=18.1.1
    markdown=3.6 markupsafe=2.1.5 ml-dtypes=0.3.2 numpy=1.26.4 oauthlib=3.2.2 opt-einsum=3.3.0
    packaging=24.0 protobuf=4.25.3 pyasn1=0.5.1 pyasn1-modules=0.3.0 requests=2.31.0
    requests-oauthlib=2.0.0 rsa=4.9 setuptools=69.2.0 six=1.16.0 tensorboard=2.15.2
    tensorboard-data-server=0.7.2 tensorflow-estimator=2.15.0 tensorflow-io-gcs-filesystem=0.36.0
    termcolor=2.4.0 typing-extensions=4.10.0 urllib3=2.2.1 werkzeug=3.0.1 wheel=0.43.0 wrapt=1.14.1
    zipp=3.18.1
  2.16.1: absl-py=2.1.0 astunparse=1.6.3 certifi=2024.2.2 charset-normalizer=3.3.2
    flatbuffers=24.3.7 gast=0.5.4 google-pasta=0.2.0 grpcio=1.62.1 h5py=3.10.0 idna=3.6
    importlib-metadata=7.1.0 keras=3.1.1 libclang=18.1.1 markdown=3.6 markdown-it-py=3.0.0
    markupsafe=2.1.5 mdurl=0.1.2 ml-dtypes=0.3.2 namex=0.0.7 numpy=1.26.4 opt-einsum=3.3.0
    optree=0.10.0 packaging=24.0 protobuf=4.25.3 pygments=2.17.2 requests=2.31.0 rich=13.7.1
    setuptools=69.2.0 six=1.16.0 tensorboard=2.16.2 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.36.0 termcolor=2.4.0 typing-extensions=4.10.0 urllib3=2.2.1
    werkzeug=3.0.1 wheel=0.43.0 wrapt=1.16.0 zipp=3.18.1
  2.16.2: absl-py=2.1.0 astunparse=1.6.3 certifi=2024.7.4 charset-normalizer=3.3.2
    flatbuffers=24.3.25 gast=0.6.0 google-pasta=0.2.0 grpcio=1.64.1 h5py=3.11.0 idna=3.7
    importlib-metadata=8.0.0 keras=3.4.1 libclang=18.1.1 markdown=3.6 markdown-it-py=3.0.0
    markupsafe=2.1.5 mdurl=0.1.2 ml-dtypes=0.3.2 namex=0.0.8 numpy=1.26.4 opt-einsum=3.3.0
    optree=0.12.1 packaging=24.1 protobuf=4.25.3 pygments=2.18.0 requests=2.32.3 rich=13.7.1
    setuptools=70.3.0 six=1.16.0 tensorboard=2.16.2 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.4.0 typing-extensions=4.12.2 urllib3=2.2.2
    werkzeug=3.0.3 wheel=0.43.0 wrapt=1.16.0 zipp=3.19.2
  2.17.0: absl-py=2.1.0 astunparse=1.6.3 certifi=2024.7.4 charset-normalizer=3.3.2
    flatbuffers=24.3.25 gast=0.6.0 google-pasta=0.2.0 grpcio=1.65.1 h5py=3.11.0 idna=3.7
    importlib-metadata=8.2.0 keras=3.4.1 libclang=18.1.1 markdown=3.6 markdown-it-py=3.0.0
    markupsafe=2.1.5 mdurl=0.1.2 ml-dtypes=0.4.0 namex=0.0.8 numpy=1.26.4 opt-einsum=3.3.0
    optree=0.12.1 packaging=24.1 protobuf=4.25.4 pygments=2.18.0 requests=2.32.3 rich=13.7.1
    setuptools=71.1.0 six=1.16.0 tensorboard=2.17.0 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.4.0 typing-extensions=4.12.2 urllib3=2.2.2
    werkzeug=3.0.3 wheel=0.43.0 wrapt=1.16.0 zipp=3.19.2
  2.17.1: absl-py=2.1.0 astunparse=1.6.3 certifi=2024.8.30 charset-normalizer=3.4.0
    flatbuffers=24.3.25 gast=0.6.0 google-pasta=0.2.0 grpcio=1.67.1 h5py=3.12.1 idna=3.10
    importlib-metadata=8.5.0 keras=3.6.0 libclang=18.1.1 markdown=3.7 markdown-it-py=3.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.4.1 namex=0.0.8 numpy=1.26.4 opt-einsum=3.4.0
    optree=0.13.0 packaging=24.1 protobuf=4.25.5 pygments=2.18.0 requests=2.32.3 rich=13.9.4
    setuptools=75.3.0 six=1.16.0 tensorboard=2.17.1 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.5.0 typing-extensions=4.12.2 urllib3=2.2.3
    werkzeug=3.1.2 wheel=0.44.0 wrapt=1.16.0 zipp=3.20.2
  2.18.0: absl-py=2.1.0 astunparse=1.6.3 certifi=2024.8.30 charset-normalizer=3.4.0
    flatbuffers=24.3.25 gast=0.6.0 google-pasta=0.2.0 grpcio=1.67.1 h5py=3.12.1 idna=3.10
    importlib-metadata=8.5.0 keras=3.6.0 libclang=18.1.1 markdown=3.7 markdown-it-py=3.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.4.1 namex=0.0.8 numpy=2.0.2 opt-einsum=3.4.0
    optree=0.13.0 packaging=24.2 protobuf=5.28.3 pygments=2.18.0 requests=2.32.3 rich=13.9.4
    setuptools=75.3.0 six=1.16.0 tensorboard=2.18.0 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.5.0 typing-extensions=4.12.2 urllib3=2.2.3
    werkzeug=3.1.3 wheel=0.45.0 wrapt=1.16.0 zipp=3.20.2
  2.18.1: absl-py=2.2.1 astunparse=1.6.3 certifi=2025.1.31 charset-normalizer=3.4.1
    flatbuffers=25.2.10 gast=0.6.0 google-pasta=0.2.0 grpcio=1.71.0 h5py=3.13.0 idna=3.10
    importlib-metadata=8.6.1 keras=3.9.1 libclang=18.1.1 markdown=3.7 markdown-it-py=3.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.5.1 namex=0.0.8 numpy=2.0.2 opt-einsum=3.4.0
    optree=0.14.1 packaging=24.2 protobuf=5.29.4 pygments=2.19.1 requests=2.32.3 rich=13.9.4
    setuptools=78.1.0 six=1.17.0 tensorboard=2.18.0 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.5.0 typing-extensions=4.13.0 urllib3=2.3.0
    werkzeug=3.1.3 wheel=0.45.1 wrapt=1.17.2 zipp=3.21.0
  2.19.0: absl-py=2.2.1 astunparse=1.6.3 certifi=2025.1.31 charset-normalizer=3.4.1
    flatbuffers=25.2.10 gast=0.6.0 google-pasta=0.2.0 grpcio=1.71.0 h5py=3.13.0 idna=3.10
    importlib-metadata=8.6.1 keras=3.9.1 libclang=18.1.1 markdown=3.7 markdown-it-py=3.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.5.1 namex=0.0.8 numpy=2.1.3 opt-einsum=3.4.0
    optree=0.14.1 packaging=24.2 protobuf=5.29.4 pygments=2.19.1 requests=2.32.3 rich=13.9.4
    setuptools=78.1.0 six=1.17.0 tensorboard=2.19.0 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=2.5.0 typing-extensions=4.13.0 urllib3=2.3.0
    werkzeug=3.1.3 wheel=0.45.1 wrapt=1.17.2 zipp=3.21.0
  2.19.1: absl-py=2.3.1 astunparse=1.6.3 certifi=2025.8.3 charset-normalizer=3.4.3
    flatbuffers=25.2.10 gast=0.6.0 google-pasta=0.2.0 grpcio=1.74.0 h5py=3.14.0 idna=3.10
    importlib-metadata=8.7.0 keras=3.11.3 libclang=18.1.1 markdown=3.8.2 markdown-it-py=4.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.5.3 namex=0.1.0 numpy=2.1.3 opt-einsum=3.4.0
    optree=0.17.0 packaging=25.0 protobuf=5.29.5 pygments=2.19.2 requests=2.32.5 rich=14.1.0
    setuptools=80.9.0 six=1.17.0 tensorboard=2.19.0 tensorboard-data-server=0.7.2
    tensorflow-io-gcs-filesystem=0.37.1 termcolor=3.1.0 typing-extensions=4.15.0 urllib3=2.5.0
    werkzeug=3.1.3 wheel=0.45.1 wrapt=1.17.3 zipp=3.23.0
  2.20.0: absl-py=2.3.1 astunparse=1.6.3 certifi=2025.8.3 charset-normalizer=3.4.3
    flatbuffers=25.2.10 gast=0.6.0 google-pasta=0.2.0 grpcio=1.74.0 h5py=3.14.0 idna=3.10
    importlib-metadata=8.7.0 keras=3.11.3 libclang=18.1.1 markdown=3.8.2 markdown-it-py=4.0.0
    markupsafe=3.0.2 mdurl=0.1.2 ml-dtypes=0.5.3 namex=0.1.0 numpy=2.3.2 opt-einsum=3.4.0
    optree=0.17.0 packaging=25.0 pillow=11.3.0 protobuf=6.32.0 pygments=2.19.2 requests=2.32.5
    rich=14.1.0 setuptools=80.9.0 six=1.17.0 tensorboard=2.20.0 tensorboard-data-server=0.7.2
    termcolor=3.1.0 typing-extensions=4.15.0 urllib3=2.5.0 werkzeug=3.1.3 wheel=0.45.1 wrapt=1.17.3
    zipp=3.23.0
  2.21.0: absl-py=2.4.0 astunparse=1.6.3 certifi=2026.2.25 charset-normalizer=3.4.6
    flatbuffers=25.12.19 gast=0.7.0 google-pasta=0.2.0 grpcio=1.78.0 h5py=3.14.0 idna=3.11
    keras=3.13.2 libclang=18.1.1 markdown-it-py=4.0.0 mdurl=0.1.2 ml-dtypes=0.5.4 namex=0.1.0
    numpy=2.4.3 opt-einsum=3.4.0 optree=0.19.0 packaging=26.0 protobuf=7.34.1 pygments=2.19.2
    requests=2.32.5 rich=14.3.3 setuptools=82.0.1 six=1.17.0 termcolor=3.3.0
    typing-extensions=4.15.0 urllib3=2.6.3 wheel=0.46.3 wrapt=2.1.2
  2.22.0: absl-py=2.5.1 astunparse=1.6.3 certifi=2026.10.19.post1 charset-normalizer=3.5.3
    flatbuffers=26.12.11 gast=0.7.0 google-pasta=0.2.0 grpcio=1.86.1 h5py=3.15.1 idna=3.22
    keras=3.16.0 libclang=18.1.1 markdown-it-py=4.3.0 mdurl=0.1.2 ml-dtypes=0.7.0 namex=0.1.0
    numpy=2.5.5 opt-einsum=3.4.0 optree=0.20.0 packaging=26.4 protobuf=7.37.0 pygments=2.21.0
    requests=2.34.2 rich=15.0.0 six=1.17.0 termcolor=3.4.0 typing-extensions=4.16.0 urllib3=2.8.0
    wheel=0.48.0 wrapt=2.5.2
