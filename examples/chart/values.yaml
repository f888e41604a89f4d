fullnameOverride: ""
image: example-webhook:0.1.0
# With false, the server reads its certificate once, and hookcert restarts it for each new one.
reloads: true
hookcert:
  cleanup: true
