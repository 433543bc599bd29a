#include <nlohmann/json.hpp>

#include "model/json.h"
#include "model/json_shapes.h"
#include "model/listing.h"
#include "model/snapshot.h"

namespace gpudoctor {
namespace {

using Json = nlohmann::ordered_json;

Json encode_gap(Missing missing) {
  Json json = Json::object();
  json[gap_key] = std::string(name_of(missing.gap));
  if (missing.code != 0) json[gap_code_key] = missing.code;
  return json;
}

/// Out of line, as it is otherwise compiled once for each field.
[[gnu::noinline]] void set(Json& object, const char* key, Json&& value) { object[key] = std::move(value); }

template <class T>
Json encode(const T& value);

template <Record T>
void encode_fields(const T& record, Json& object) {
  for_each_field<T>([&]<class Type>(const Field<T, Type>& field) {
    const Type& value = record.*field.member;
    const bool optional_in_json = ReadingType<Type> || (field.traits & trait::sparse) != 0;
    if (!optional_in_json || value != Type{}) set(object, field.name, encode(value));
  });
}

template <class T>
Json encode(const T& value) {
  if constexpr (Record<T>) {
    Json object = Json::object();
    encode_fields(value, object);
    return object;
  } else if constexpr (ReadingType<T>) {
    return value.known() ? encode(*value) : encode_gap(value.missing());
  } else if constexpr (OptionalType<T>) {
    return value ? encode(*value) : Json();
  } else if constexpr (ListType<T>) {
    Json array = Json::array();
    for (const auto& item : value) array.push_back(encode(item));
    return array;
  } else if constexpr (NamedEnum<T>) {
    return std::string(name_of(value));
  } else {
    return value;
  }
}

/// Records give only their changed fields, and lists of records give null for an unchanged item.
template <class T>
Json take_changes(T& sent, const T& current) {
  if constexpr (Record<T>) {
    Json object = Json::object();
    for_each_field<T>([&](const auto& field) {
      if (sent.*field.member == current.*field.member) return;
      set(object, field.name, take_changes(sent.*field.member, current.*field.member));
    });
    return object;
  } else if constexpr (RecordList<T>) {
    Json array = Json::array();
    sent.resize(current.size());
    for (std::size_t i = 0; i < sent.size(); ++i) {
      array.push_back(sent[i] == current[i] ? Json() : take_changes(sent[i], current[i]));
    }
    return array;
  } else {
    sent = current;
    return encode(current);
  }
}

std::string dump(const Json& json, int indent) { return json.dump(indent, ' ', false, Json::error_handler_t::replace); }

template <Record T>
std::string document(Json header, const T& record) {
  encode_fields(record, header);
  return dump(header, 2) + '\n';
}

}  // namespace

std::string to_json(const Report& report) { return document({{"schema", output_schema_version}}, report); }

std::string to_json(const GpuListing& listing) { return document({{"schema", output_schema_version}}, listing); }

std::string to_json(const Snapshot& node) {
  return document({{"format", snapshot_format}, {"version", snapshot_version}}, node);
}

std::string take_patch(Snapshot& sent, const Snapshot& current) {
  const Json changes = take_changes(sent, current);
  return changes.empty() ? "" : dump(changes, -1);
}

}  // namespace gpudoctor
