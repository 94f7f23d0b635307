"""The model that a fleet is served by."""

from typing import Literal

from fastapi import APIRouter, Response
from pydantic import Field

from rulstream.api.parameters import Running
from rulstream.api.replies import json_reply
from rulstream.model.bundle import Manifest

router = APIRouter(tags=["service"])


class ServedModel(Manifest):
    device: Literal["cpu", "cuda"]
    # `Manifest` has these names as properties.
    listed_cautions: list[str] = Field(alias="cautions")
    gives_rul: bool = Field(alias="has_rul")
    knows_wear: bool = Field(alias="has_wear_model")


@router.get("/v1/model", response_model=ServedModel)
async def get_model(service: Running) -> Response:
    """The bundle's manifest, training's cautions, and the device that it really runs on."""
    model = service.fleet.model
    manifest = model.manifest
    served = {name: getattr(manifest, name) for name in ("cautions", "has_rul", "has_wear_model")}
    # The watch's tables and the training lives' fingerprints are long, and of no use to a client.
    fields = manifest.model_dump(mode="json", exclude={"watch": True, "training": {"learned"}})
    return json_reply(fields | served | {"device": model.device})
