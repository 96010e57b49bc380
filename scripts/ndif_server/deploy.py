"""Start the controller if it is not running, and deploy the models that the first argument lists in JSON."""

import json
import sys

import ray


def main(models):
    ray.init(address="auto", namespace="NDIF", logging_level="error")
    try:
        controller = ray.get_actor("Controller")
    except ValueError:
        from ndif.services.ray.deployments.controller.controller import app

        app()
        controller = ray.get_actor("Controller")

    from ndif.common.schema.controller import DeploymentConfig

    configs = {key: DeploymentConfig(pinned=True, **options) for key, options in models.items()}
    for key, result in ray.get(controller.deploy.remote(configs)).results.items():
        if result.error:
            sys.exit(result.error)
        ray.get(ray.get_actor(f"{result.replicas[0]}:ModelActor:{key}").__ray_ready__.remote())


if __name__ == "__main__":
    main(json.loads(sys.argv[1]))
