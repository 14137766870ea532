role: Answers customers' questions about their orders
tools:
  order_status: allow
  refund_order: ask
