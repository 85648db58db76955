# rawgate eval examples/helpdesk.yaml --model MODEL -k 5
# docs/eval.md describes every key.

defaults:
  request: {max_tokens: 1024}
  tools:
    - name: find_order
      description: Look up an order, to learn what it holds and its parcel number.
      parameters:
        type: object
        properties:
          order: {type: integer, description: The order number.}
        required: [order]
    - name: track_parcel
      description: Tell where a parcel is now.
      parameters:
        type: object
        properties:
          parcel: {type: string, description: The parcel number.}
        required: [parcel]
    - name: book_pickup
      description: Book a courier to collect a return.
      parameters:
        type: object
        properties:
          city: {type: string}
          date: {type: string, description: As YYYY-MM-DD.}
          slot: {type: string, enum: [morning, afternoon, any], default: any}
        required: [city, date]

tasks:
  # Without `results`, a task ends with the model's first reply.
  - id: track
    tags: [one-step]
    prompt: Where is parcel PX-204?
    expect:
      calls:
        - {name: track_parcel, arguments: {parcel: PX-204}}

  - id: pickup
    tags: [one-step]
    prompt: Have my return collected in Oslo on 4 March 2027.
    expect:
      calls:
        - name: book_pickup
          arguments:
            city: {$like: Oslo}
            date: 2027-03-04
            slot: {$optional: true, $equals: any}

  - id: two-parcels
    tags: [one-step]
    prompt: Track the parcels PX-204 and PX-977.
    expect:
      calls:
        - {name: track_parcel, arguments: {parcel: PX-204}}
        - {name: track_parcel, arguments: {parcel: PX-977}}

  - id: off-topic
    tags: [no-call]
    prompt: Who wrote the play Hamlet?
    expect:
      calls: []

  - id: missing-details
    tags: [no-call]
    prompt: I would like to send something back.
    expect:
      calls: []

  - id: read-a-result
    tags: [several-steps]
    prompt: Where is parcel PX-977?
    results:
      - {name: track_parcel, result: {city: Tromsø, state: out for delivery}}
    expect:
      calls:
        - {name: track_parcel, arguments: {parcel: PX-977}}
      answer: Tromsø

  - id: order-to-parcel
    tags: [several-steps]
    prompt: Look up order 5120, then tell me where its parcel is.
    results:
      - {name: find_order, arguments: {order: 5120}, result: {item: desk lamp, parcel: PX-631}}
      - {name: track_parcel, arguments: {parcel: PX-631}, result: {city: Bergen}}
    expect:
      ordered: true
      calls:
        - {name: find_order}
        - {name: track_parcel, arguments: {parcel: PX-631}}
      answer: Bergen

  - id: extract
    tags: [structured]
    tools: []
    prompt: 'Give the order number and the item as JSON: "The kettle from order 7781 arrived dented."'
    request:
      response_format:
        type: json_schema
        json_schema:
          name: complaint
          schema: &complaint
            type: object
            properties: {order: {type: integer}, item: {type: string}}
            required: [order, item]
            additionalProperties: false
    expect:
      schema: *complaint
      answer: {order: 7781, item: {$contains: kettle}}
