"""The base of records whose attributes are stored under other names."""

from pydantic import BaseModel, ConfigDict


class StoredModel(BaseModel):
    """A field's `alias` is its key in the store. Unknown keys are ignored, so changing an alias would lose data."""

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)
