# Needs the repository variable REGISTRY (HOST/OWNER) and the secrets REGISTRY_USER and REGISTRY_TOKEN.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
env:
  REGISTRY: ${{ vars.REGISTRY }}
jobs:
  test:
    uses: ./.github/workflows/test.yaml
  image:
    needs: test
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - name: Build, try and push
        env:
          ARCH: ${{ matrix.arch }}
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=$REGISTRY/hookcert:$version-$ARCH
          docker build --build-arg "HOOKCERT_IMAGE=$REGISTRY/hookcert:$version" --tag "$image" .
          test "$(docker run --rm "$image" version)" = "hookcert $version"
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker push "$image"
  publish:
    needs: image
    runs-on: ubuntu-24.04
    permissions:
      contents: write # the release
      id-token: write # keyless signatures
      attestations: write
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with: {persist-credentials: false}
      - name: Install the tools
        run: |
          conda create --yes --override-channels --channel conda-forge --prefix "$RUNNER_TEMP/tools" \
            cosign=3.0.4 kubernetes-helm=4.2.0 syft=1.44.0
          echo "$RUNNER_TEMP/tools/bin" >>"$GITHUB_PATH"
      - name: Join the images, push the chart, and sign both
        id: push
        env:
          REGISTRY_USER: ${{ secrets.REGISTRY_USER }}
          REGISTRY_TOKEN: ${{ secrets.REGISTRY_TOKEN }}
        run: |
          version=${GITHUB_REF_NAME#v}
          image=$REGISTRY/hookcert:$version
          docker login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          helm registry login "${REGISTRY%%/*}" --username "$REGISTRY_USER" --password-stdin <<<"$REGISTRY_TOKEN"
          docker buildx imagetools create --tag "$image" "$image-amd64" "$image-arm64"
          digest=$(docker buildx imagetools inspect "$image" --format '{{json .Manifest}}' | jq --raw-output .digest)
          echo "digest=$digest" >>"$GITHUB_OUTPUT"
          sed -i "s|^  registry: \"\"|  registry: \"$REGISTRY\"|" manifests/helm/hookcert/values.yaml
          helm package manifests/helm/hookcert --version "$version" --app-version "$version" --destination dist
          helm push "dist/hookcert-$version.tgz" "oci://$REGISTRY/charts"
          cosign sign --yes "$REGISTRY/hookcert@$digest"
          cosign sign --yes "$REGISTRY/charts/hookcert:$version"
      - name: Gather the binaries, an SBOM, checksums and their signature
        run: |
          for arch in amd64 arm64; do
            container=$(docker create --platform "linux/$arch" "$REGISTRY/hookcert:${GITHUB_REF_NAME#v}-$arch")
            docker cp "$container:/hookcert" "dist/hookcert-linux-$arch"
          done
          syft scan file:Cargo.lock --output spdx-json=dist/hookcert.spdx.json
          cd dist
          sha256sum hookcert* >SHA256SUMS
          cosign sign-blob --yes --bundle SHA256SUMS.sigstore.json SHA256SUMS
      - uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        if: ${{ !github.event.repository.private }} # GitHub stores attestations of those only on its Enterprise plan
        with:
          subject-checksums: dist/SHA256SUMS
      - uses: actions/attest-build-provenance@977bb373ede98d70efdf65b84cb5f73e068dcc2a # v3.0.0
        if: ${{ !github.event.repository.private }} # GitHub stores attestations of those only on its Enterprise plan
        with:
          subject-name: ${{ vars.REGISTRY }}/hookcert
          subject-digest: ${{ steps.push.outputs.digest }}
          push-to-registry: true
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes dist/*
