create type status as enum ('placed', 'shipped');

create table products (
    id    bigint primary key,
    name  text not null,
    price numeric(10, 2) not null,
    tags  text[] not null,
    specs jsonb,
    stock int not null check (stock >= 0)
);

create table orders (
    id         bigint generated always as identity primary key,
    product_id bigint not null references products,
    quantity   int not null,
    status     status not null default 'placed',
    placed_at  timestamptz not null default now()
);

create index concurrently on orders (product_id);

create function revenue() returns numeric language sql stable
begin atomic
    select sum(o.quantity * p.price) from orders o join products p on p.id = o.product_id;
end;
