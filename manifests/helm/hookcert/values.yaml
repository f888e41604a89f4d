# As a dependency, leave `secret` empty and include the template "hookcert.resources" instead.
# Any value here can also be a key of that template's argument.

# -- The serving Secret, which the webhook's pods mount
secret: ""
# -- Services to serve, as NAME or NS/NAME. Hooks need this or `hosts`, since they run before the targets exist
services: []
# -- DNS names or IP addresses to serve
hosts: []
# -- MutatingWebhookConfigurations
mutating: []
# -- ValidatingWebhookConfigurations
validating: []
# -- CustomResourceDefinitions with a conversion webhook
crds: []
# -- APIServices
apiServices: []
# -- Targets by label, as for `--selector`. It grants the permission to patch every object of `kinds`
selector: ""
# -- The kinds that `selector` looks at: mutating, validating, crd, api-service. Empty means all four
kinds: []

# -- `hooks`, or `job` for an ordinary Job named by revision, which runs beside the other resources
mode: hooks
# -- The stem of every resource's name. Empty means `<secret>-hookcert`
name: ""
# -- Where everything goes, the Secret included. Empty means the release's namespace
namespaceOverride: ""
cronJob:
  # -- Also run on a schedule, which is what renews certificates between releases
  enabled: true
  # -- Empty means hourly, or as often as the validity needs. One that you give is not checked against the validity
  schedule: ""
  # -- Its `--hold`. With 90 and a schedule of every minute, a wiped bundle is back within seconds
  holdSeconds: 0
# -- Have the API server fill a wiped caBundle from the Secret, where the cluster serves MutatingAdmissionPolicy. The installer must be allowed to create policies, and to get every Secret
guard: false
# -- On uninstall, delete the Secrets that hookcert created, unless a target still calls the server
cleanup: false
# -- Each run's `--timeout`
timeoutSeconds: 120

# -- As `--ca-secret`
caSecret: ""
# -- As `--issuer-secret`. With hooks, that Secret must exist before the install
issuerSecret: ""
# -- As `--inject-only`
injectOnly: false
# -- As `--take-over`
takeOver: false
# -- As `--cert-name`
certName: ""
# -- As `--key-name`
keyName: ""
# -- As `--ca-name`
caName: ""
# -- As `--label`. `app.kubernetes.io/managed-by` is left out, and so is an `instance` label that names the release, or Argo CD could prune the Secrets
secretLabels: {}
# -- As `--annotation`
secretAnnotations: {}
# -- As `--client-auth`
clientAuth: false
# -- As `--failure-policy`, in the Job or the last hook. The CronJob leaves a policy that someone has changed
failurePolicy: ""
# -- As `--cluster-domain`
clusterDomain: ""
# -- As `--validity`
validity: ""
# -- As `--ca-validity`
caValidity: ""
# -- As `--renew-before`
renewBefore: ""
# -- As `--overlap`
overlap: ""
# -- As `--key-algorithm`
keyAlgorithm: ""
# -- As `--restart`: deployment/NAME, statefulset/NAME or daemonset/NAME
restart: []
# -- As `--probe`, in every run but the hook before install and upgrade
probe: false

# -- The parent's, of any shape. `imageRegistry` takes the place of `image.registry`. `imagePullSecrets`, a list or names with commas between them, adds to `image.pullSecrets`
global: {}
image:
  # -- Where you pushed the image
  registry: ""
  # -- The image's name in that registry
  repository: hookcert
  # -- Empty means the chart's appVersion
  tag: ""
  # -- `sha256:...`, which pins the image whatever the tag
  digest: ""
  # -- The container's imagePullPolicy
  pullPolicy: IfNotPresent
  # -- Names of pull Secrets. With hooks, they must exist before the install
  pullSecrets: []

serviceAccount:
  # -- With false, every Job runs as `serviceAccount.name`, which with hooks must exist before the install
  create: true
  # -- Empty means `name`. The hooks' accounts add `-hook` and `-cleanup`. With several servers and `create`, give each include its own
  name: ""
  # -- For the accounts that the chart creates
  annotations: {}
rbac:
  # -- With false, someone else grants the permissions
  create: true
# -- With false, the pods mount a projected token instead
automountServiceAccountToken: true

# -- The container's resources
resources:
  requests: {cpu: 10m, memory: 32Mi}
  limits: {cpu: 500m, memory: 64Mi}
# -- The pod's security context. Any UID works
podSecurityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
# -- The container's security context
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
# -- The pod's node selector
nodeSelector:
  kubernetes.io/os: linux
# -- The pod's tolerations
tolerations: []
# -- The pod's affinity
affinity: {}
# -- The pod's priority class
priorityClassName: ""
# -- Run on the node's network, where there is no pod network yet
hostNetwork: false
# -- The pod's DNS policy
dnsPolicy: ""
# -- The container's variables, such as `KUBERNETES_SERVICE_HOST` or `HTTPS_PROXY`
env: []
# -- Labels for every resource and pod
labels: {}
# -- Annotations for every resource
annotations: {}
# -- Labels for pods. The defaults keep mesh sidecars out, since a Job with one never ends
podLabels:
  sidecar.istio.io/inject: "false"
  kuma.io/sidecar-injection: disabled
# -- Annotations for pods, with defaults for the same purpose
podAnnotations:
  linkerd.io/inject: disabled
  consul.hashicorp.com/connect-inject: "false"
networkPolicy:
  # -- Add a NetworkPolicy that lets the pods out and nothing in
  enabled: false
  # -- Its egress rules. The default allows all, since no selector can name the API server
  egress: [{}]
