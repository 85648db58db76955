# RAWGATE_KEY=... LITELLM_MASTER_KEY=... litellm --config deploy/litellm/config.yaml --host 127.0.0.1
model_list:
  # Every model that rawgate serves, under its own name.
  - model_name: "*"
    litellm_params:
      model: openai/*
      api_base: http://127.0.0.1:11500/v1
      api_key: os.environ/RAWGATE_KEY
      timeout: 620 # above `timeout_seconds`, so that rawgate's error is the one that arrives

router_settings:
  num_retries: 0 # SDKs retry already, and each try costs a generation

general_settings:
  master_key: os.environ/LITELLM_MASTER_KEY
