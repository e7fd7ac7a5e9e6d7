env: ci
